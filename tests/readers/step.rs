//! STEP. The files in `files/` are primitives as Open CASCADE writes them.

mod assemblies;
mod boundaries;
mod builder;
mod encoding;
mod faces;
mod items;
mod tangencies;
mod thin;

use std::f64::consts::PI;
use std::fs;

use super::*;

fn read_sample(name: &str) -> Mesh {
    Mesh::read(get_sample_path(&format!("{name}.step"))).unwrap()
}

/// The box as a faceted solid with no product structure, less the last `missing_face_count` faces.
pub fn format_faceted_box(missing_face_count: usize) -> String {
    let points = format_lines(0..8, |index| {
        let [x, y, z] = CORNERS[index];
        format!("#1{index}=CARTESIAN_POINT('',({x:?},{y:?},{z:?}));")
    });
    let faces = format_lines(0..6, |index| {
        let polygon = QUADS[index].map(|corner| format!("#1{corner}")).join(",");
        format!(
            "#2{index}=POLY_LOOP('',({polygon}));#3{index}=FACE_OUTER_BOUND('',#2{index},.T.);#4{index}=FACE('',(#3{index}));"
        )
    });
    let shell = ["#40", "#41", "#42", "#43", "#44", "#45"][..6 - missing_face_count].join(",");
    format!(
        "ISO-10303-21;HEADER;ENDSEC;DATA;\n{points}{faces}#1=CLOSED_SHELL('',({shell}));\n\
         #2=FACETED_BREP('',#1);#3=REPRESENTATION_CONTEXT('','');\n\
         #4=FACETED_BREP_SHAPE_REPRESENTATION('',(#2),#3);ENDSEC;END-ISO-10303-21;"
    )
}

#[test]
fn curved_solids_and_sheets_have_their_exact_measures() {
    assert_measures(&read_sample("sphere"), 36.0 * PI, [6.0; 3], 0.003);
    assert_near(compute_volume(&read_sample("sphere")), 36.0 * PI, 0.005);
    assert_measures(&read_sample("torus"), 200.0 * PI * PI, [102.0, 102.0, 2.0], 0.01);
    assert_measures(&read_sample("sheet"), 100.0 * PI, [10.0, 5.0, 20.0], 0.003);
}

/// A cone cut by a plane. The areas are Open CASCADE's.
#[test]
fn hyperbolas_and_parabolas_bound_faces() {
    assert_measures(&read_sample("hyperbola"), 257.951, [2.0 * 84f64.sqrt(), 6.0, 6.0], 0.002);
    assert_measures(&read_sample("parabola"), 379.224, [20.0, 10.0, 5.0], 0.002);
}

/// One cylinder placed twice, and a component that is only a line, in inches.
#[test]
fn assembly_is_placed_in_millimetres() {
    assert_measures(&read_sample("assembly"), 500.0 * PI, [55.0, 10.0, 20.0], 0.002);
    assert_near(compute_volume(&read_sample("assembly")), 1000.0 * PI, 0.005);
}

#[test]
fn assembly_with_parts_in_other_files_is_rejected() {
    let text = fs::read_to_string(get_sample_path("assembly.step")).unwrap();
    let text = text.replace("DATA;", "DATA;#9999=DOCUMENT_FILE('part.stp','',$,#1,'',$);");
    assert_error_contains(try_parse_mesh("stp", text), "in other files");
}

#[test]
fn mesh_does_not_depend_on_the_size() {
    let text = fs::read_to_string(get_sample_path("sheet.step")).unwrap();
    let metres = parse_mesh("step", text.replace(".MILLI.", "$"));
    assert_near(metres.area(), read_sample("sheet").area() * 1e6, 1e-5);
    assert_eq!(metres.triangles().len(), read_sample("sheet").triangles().len());
}

#[test]
fn faceted_solid_is_read_only_if_complete() {
    let mesh = parse_mesh("step", format_faceted_box(0));
    assert_box(&mesh);
    assert_eq!(mesh.local_vertices().len(), 8);
    assert_error_contains(try_parse_mesh("step", format_faceted_box(1)), "do not close");
    assert_error_contains(
        try_parse_mesh("step", format_faceted_box(0).replace("#23=", "#99=")),
        "#23 is not defined",
    );
    assert_error_contains(
        try_parse_mesh("step", format_faceted_box(0).replace("POLY_LOOP", "ODD")),
        "unsupported entity ODD",
    );
}
