// The WebGL program that draws every layer. Positions are in the view coordinates of `camera.js`.

export const POSITION_LOCATION = 0;
export const NORMAL_LOCATION = 1;
/** The values of the uniform `primitive`. */
export const Primitive = { TRIANGLES: 0, POINTS: 1, EDGES: 2 };

const VERTEX_SHADER = `#version 300 es
layout(location = ${POSITION_LOCATION}) in vec3 position;
layout(location = ${NORMAL_LOCATION}) in vec3 normal;
uniform mat4 toView;
uniform vec3 clipScale;
uniform float depthBias;
uniform float pointSize;
out vec3 viewPosition;
out vec3 viewNormal;

void main() {
  viewPosition = (toView * vec4(position, 1.0)).xyz;
  viewNormal = mat3(toView) * normal;
  gl_Position = vec4((viewPosition + vec3(0.0, 0.0, depthBias)) * clipScale, 1.0);
  gl_PointSize = pointSize;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform int primitive;
uniform vec4 color;
// The surface within ball.w of ball.xyz has ballColor.
uniform vec4 ball;
uniform vec3 ballColor;
in vec3 viewPosition;
in vec3 viewNormal;
out vec4 fragmentColor;

const vec3 KEY_LIGHT = normalize(vec3(-0.2, 0.5, 0.84));
const vec3 FILL_LIGHT = normalize(vec3(0.8, -0.3, 0.5));

void main() {
  vec3 faceNormal = cross(dFdx(viewPosition), dFdy(viewPosition));
  if (primitive == ${Primitive.EDGES}) {
    fragmentColor = color;
    return;
  }
  bool isPoint = primitive == ${Primitive.POINTS};
  if (isPoint && length(gl_PointCoord - 0.5) > 0.5) discard;
  vec3 normal = normalize(isPoint ? viewNormal : faceNormal);
  // Files disagree about which side is outside, so both sides are lit.
  if (normal.z < 0.0) normal = -normal;
  float light = 0.5 + 0.52 * max(dot(normal, KEY_LIGHT), 0.0) + 0.14 * max(dot(normal, FILL_LIGHT), 0.0);
  vec3 albedo = distance(viewPosition, ball.xyz) < ball.w ? ballColor : color.rgb;
  fragmentColor = vec4(light * albedo, color.a);
}`;

/** Compiles and selects the program. Returns the location of each uniform, by name. */
export function useProgram(gl) {
  const program = gl.createProgram();
  const sources = [
    [gl.VERTEX_SHADER, VERTEX_SHADER],
    [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
  ];
  for (const [type, source] of sources) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    throw new Error(`The WebGL program failed to link: ${gl.getProgramInfoLog(program)}`);
  }
  gl.useProgram(program);
  const uniforms = {};
  for (let index = 0; index < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); index++) {
    const { name } = gl.getActiveUniform(program, index);
    uniforms[name] = gl.getUniformLocation(program, name);
  }
  return uniforms;
}
