//! Writers of small assembly files.

use std::fmt::Write as _;
use std::io::{Cursor, Write as _};

use base64::Engine;
use glam::{DAffine3, DMat4, DVec3};
use serde_json::{Value, json};
use shapedb::Mesh;

use crate::shapes::{build_soup, list_triangles, revolve_profile};

pub type Triangles = Vec<[DVec3; 3]>;

/// Returns a screw with a head of 5.5 x 3 and a shank of 3 x `length`.
pub fn build_screw(length: f64, side_count: usize) -> Triangles {
    let profile =
        [[0.0, -length], [1.5, -length], [1.5, 0.0], [2.75, 0.0], [2.75, 3.0], [0.0, 3.0]];
    let mut triangles = revolve_profile(0.0, side_count, &profile);
    triangles.retain(|[a, b, c]| a != b && b != c && a != c);
    triangles
}

/// Returns the box that the unit cube becomes under `transform`.
pub fn build_box(transform: DAffine3) -> Triangles {
    let quads =
        [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];
    let get_corner = |index: u32| DVec3::from([4, 2, 1].map(|bit| f64::from(index & bit != 0)));
    let triangles = quads.iter().flat_map(|&[a, b, c, d]| [[a, b, c], [a, c, d]]);
    transform_triangles(&triangles.map(|triangle| triangle.map(get_corner)).collect(), transform)
}

pub fn build_block(corner: [f64; 3], sides: [f64; 3]) -> Triangles {
    build_box(DAffine3::from_translation(corner.into()) * DAffine3::from_scale(sides.into()))
}

/// Returns a tetrahedron that differs from its mirror image.
pub fn build_wedge(height: f64) -> Triangles {
    let [o, x, y, z] = [DVec3::ZERO, 9.0 * DVec3::X, 5.0 * DVec3::Y, height * DVec3::Z];
    vec![[o, y, x], [o, x, z], [x, y, z], [y, o, z]]
}

/// Keeps the normals pointing outwards if `transform` mirrors.
pub fn transform_triangles(triangles: &Triangles, transform: DAffine3) -> Triangles {
    let order = if transform.matrix3.determinant() < 0.0 { [0, 2, 1] } else { [0, 1, 2] };
    let transformed = triangles.iter().map(|triangle| order.map(|corner| triangle[corner]));
    transformed.map(|triangle| triangle.map(|point| transform.transform_point3(point))).collect()
}

pub fn sample_point_cloud(triangles: &Triangles, point_count: usize) -> Mesh {
    let mesh = build_soup(triangles);
    let positions = mesh.sample(point_count, 7).positions.into_iter();
    Mesh::from_points(&positions.map(|position| mesh.to_model(position)).collect::<Vec<_>>())
        .unwrap()
}

pub fn encode_stl(triangles: &[[DVec3; 3]]) -> Vec<u8> {
    let mut bytes = vec![0; 80];
    bytes.extend((triangles.len() as u32).to_le_bytes());
    for triangle in triangles {
        let values =
            [DVec3::ZERO].iter().chain(triangle).flat_map(|point| point.as_vec3().to_array());
        bytes.extend(values.flat_map(f32::to_le_bytes).chain([0, 0]));
    }
    bytes
}

/// Starts each of `objects` with the statement `keyword`, which is `o` or `g`.
pub fn format_obj(keyword: &str, objects: &[(&str, Triangles)]) -> String {
    let mut text = String::new();
    for (name, triangles) in objects {
        writeln!(text, "{keyword} {name}").unwrap();
        for triangle in triangles {
            triangle.iter().for_each(|DVec3 { x, y, z }| writeln!(text, "v {x} {y} {z}").unwrap());
            text += "f -3 -2 -1\n";
        }
    }
    text
}

/// Returns a node that places the only mesh of [`format_gltf`].
pub fn create_node(name: &str, transform: DAffine3) -> Value {
    json!({"name": name, "mesh": 0, "matrix": DMat4::from(transform).to_cols_array()})
}

/// The roots are the nodes that have no parent.
pub fn format_gltf(triangles: &Triangles, nodes: &[Value]) -> String {
    let values = triangles.as_flattened().iter().flat_map(|point| point.as_vec3().to_array());
    let bytes: Vec<u8> = values.flat_map(f32::to_le_bytes).collect();
    let encoded = base64::engine::general_purpose::STANDARD.encode(&bytes);
    let document = json!({
        "asset": {"version": "2.0"},
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3 * triangles.len()}],
        "bufferViews": [{"buffer": 0, "byteLength": bytes.len()}],
        "buffers": [{"byteLength": bytes.len(), "uri": format!("data:application/octet-stream;base64,{encoded}")}],
    });
    document.to_string()
}

pub fn encode_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Returns a package in which each of `levels` holds the previous one at each of its offsets.
pub fn encode_3mf(triangles: &Triangles, levels: &[(&str, Vec<DVec3>)]) -> Vec<u8> {
    let mut xml = "<model><resources><object id='1' name='screw'><mesh><vertices>".to_owned();
    for DVec3 { x, y, z } in list_triangles(&build_soup(triangles)).as_flattened() {
        write!(xml, "<vertex x='{x}' y='{y}' z='{z}'/>").unwrap();
    }
    xml += "</vertices><triangles>";
    for first in (0..3 * triangles.len()).step_by(3) {
        write!(xml, "<triangle v1='{first}' v2='{}' v3='{}'/>", first + 1, first + 2).unwrap();
    }
    xml += "</triangles></mesh></object>";
    for ((name, offsets), child_id) in levels.iter().zip(1..) {
        write!(xml, "<object id='{}' name='{name}'><components>", child_id + 1).unwrap();
        for DVec3 { x, y, z } in offsets {
            write!(
                xml,
                "<component objectid='{child_id}' transform='1 0 0 0 1 0 0 0 1 {x} {y} {z}'/>"
            )
            .unwrap();
        }
        xml += "</components></object>";
    }
    write!(xml, "</resources><build><item objectid='{}'/></build></model>", levels.len() + 1)
        .unwrap();
    encode_zip(&[("3D/3dmodel.model", xml.as_bytes())])
}

#[derive(Default)]
struct StepWriter {
    instances: Vec<String>,
}

impl StepWriter {
    fn add(&mut self, instance: String) -> String {
        let id = format!("#{}", self.instances.len() + 1);
        self.instances.push(format!("{id}={instance};\n"));
        id
    }

    fn add_point(&mut self, DVec3 { x, y, z }: DVec3) -> String {
        self.add(format!("CARTESIAN_POINT('',({x:?},{y:?},{z:?}))"))
    }

    fn add_frame(&mut self, origin: DVec3) -> String {
        let origin = self.add_point(origin);
        self.add(format!("AXIS2_PLACEMENT_3D('',{origin},$,$)"))
    }

    /// Returns the product's definition and its representation.
    fn add_product(&mut self, name: &str, items: &[String]) -> [String; 2] {
        let representation = self.add(format!("SHAPE_REPRESENTATION('',({}),$)", items.join(",")));
        let product = self.add(format!("PRODUCT('{name}','{name}','',())"));
        let formation = self.add(format!("PRODUCT_DEFINITION_FORMATION('','',{product})"));
        let definition = self.add(format!("PRODUCT_DEFINITION('','',{formation},$)"));
        let shape = self.add(format!("PRODUCT_DEFINITION_SHAPE('','',{definition})"));
        self.add(format!("SHAPE_DEFINITION_REPRESENTATION({shape},{representation})"));
        [definition, representation]
    }

    fn finish(self) -> String {
        let data = self.instances.concat();
        format!("ISO-10303-21;\nHEADER;\nENDSEC;\nDATA;\n{data}ENDSEC;\nEND-ISO-10303-21;\n")
    }
}

/// Returns one product that has a faceted solid for each of `solids`.
pub fn format_step_part(name: &str, solids: &[(&str, Triangles)]) -> String {
    let mut writer = StepWriter::default();
    let mut items = Vec::new();
    for (solid_name, triangles) in solids {
        let faces = triangles.iter().map(|triangle| {
            let points = triangle.map(|point| writer.add_point(point)).join(",");
            let polygon = writer.add(format!("POLY_LOOP('',({points}))"));
            let bound = writer.add(format!("FACE_BOUND('',{polygon},.T.)"));
            writer.add(format!("FACE('',({bound}))"))
        });
        let faces = faces.collect::<Vec<_>>().join(",");
        let shell = writer.add(format!("CLOSED_SHELL('',({faces}))"));
        items.push(writer.add(format!("FACETED_BREP('{solid_name}',{shell})")));
    }
    writer.add_product(name, &items);
    writer.finish()
}

/// Each of `children` is a product's name, the path of its file, and the x coordinates of its uses.
pub fn format_step_assembly(name: &str, children: &[(&str, &str, &[f64])]) -> String {
    let mut writer = StepWriter::default();
    let [parent, parent_shape] = writer.add_product(name, &[]);
    for &(child_name, path, offsets) in children {
        let source = writer.add_frame(DVec3::ZERO);
        let [child, child_shape] = writer.add_product(child_name, std::slice::from_ref(&source));
        let document = writer.add(format!("DOCUMENT_FILE('{path}','',$,$,'',$)"));
        writer.add(format!("APPLIED_DOCUMENT_REFERENCE({document},'',({child}))"));
        for &offset in offsets {
            let target = writer.add_frame(offset * DVec3::X);
            let transformation =
                writer.add(format!("ITEM_DEFINED_TRANSFORMATION('','',{source},{target})"));
            let relationship = writer.add(format!(
                "(REPRESENTATION_RELATIONSHIP('','',{child_shape},{parent_shape})\
                 REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({transformation})\
                 SHAPE_REPRESENTATION_RELATIONSHIP())"
            ));
            let usage =
                writer.add(format!("NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',{parent},{child},$)"));
            let shape = writer.add(format!("PRODUCT_DEFINITION_SHAPE('','',{usage})"));
            writer.add(format!("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relationship},{shape})"));
        }
    }
    writer.finish()
}
