//! Representation items other than boundary representations.

use std::f64::consts::PI;

use super::builder::{Id, StepBuilder, format_list, format_vector};
use crate::*;

/// Adds the corners of the box, translated in x.
fn add_coordinates(builder: &mut StepBuilder, offset: f64) -> Id {
    let points = CORNERS.map(|corner| format_vector(DVec3::from(corner) + DVec3::X * offset));
    builder.add(format!("COORDINATES_LIST('',8,{})", format_list(points)))
}

fn add_tessellated_box(builder: &mut StepBuilder, offset: f64, link: &str) -> Id {
    let coordinates = add_coordinates(builder, offset);
    let triangles = format_list(
        box_triangles().iter().map(|corners| format_list(corners.map(|index| index + 1))),
    );
    let face = builder.add(format!("TRIANGULATED_FACE('',{coordinates},8,(),$,(),{triangles})"));
    builder.add(format!("TESSELLATED_SOLID('',({face}),{link})"))
}

#[test]
fn strips_and_fans_are_read_through_the_index_map() {
    let mut builder = StepBuilder::default();
    let coordinates = add_coordinates(&mut builder, 0.0);
    let sides = QUADS.map(|side| side.map(|index| 8 - index));
    let strips = format_list(sides[..3].iter().map(|&[a, b, c, d]| format_list([a, b, d, c])));
    let fans = format_list(sides[3..].iter().map(format_list));
    let item = builder.add(format!(
        "COMPLEX_TRIANGULATED_SURFACE_SET('',{coordinates},8,(),(8,7,6,5,4,3,2,1),{strips},{fans})"
    ));
    let text = builder.finish_part(&[&item]);
    assert_box(&parse_mesh("step", &text));
    assert_error_contains(
        try_parse_mesh("step", text.replace("(8,7,6,5,4,3,2,1)", "(9,7,6,5,4,3,2,1)")),
        "index 9",
    );
}

#[test]
fn tessellation_is_omitted_only_if_it_duplicates_a_solid() {
    for (offset, is_linked, expected_area) in
        [(0.0, true, 27.0), (0.0, false, 27.0), (9.0, false, 54.0)]
    {
        let mut builder = StepBuilder::default();
        let solid = builder.add_box();
        let tessellation =
            add_tessellated_box(&mut builder, offset, if is_linked { &solid } else { "$" });
        assert_near(
            parse_mesh("step", builder.finish_part(&[&solid, &tessellation])).area(),
            expected_area,
            1e-6,
        );
    }
}

#[test]
fn bounded_surfaces_in_a_geometric_set_are_read() {
    let mut builder = StepBuilder::default();
    let plane = builder.add_surface("PLANE", "");
    let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",2.");
    let half_cylinder =
        builder.add(format!("RECTANGULAR_TRIMMED_SURFACE('',{cylinder},0.,{PI},0.,5.,.T.,.T.)"));
    let circle = builder.add_circle(DVec3::ZERO, DVec3::Z, 3.0);
    let segment = builder.add(format!("COMPOSITE_CURVE_SEGMENT(.CONTINUOUS.,.T.,{circle})"));
    let boundary = builder.add(format!("OUTER_BOUNDARY_CURVE('',({segment}),.F.)"));
    let disc = builder.add(format!("CURVE_BOUNDED_SURFACE('',{plane},({boundary}),.F.)"));
    let rows = [[[0.0, 0.0, 0.0], [0.0, 4.0, 0.0]], [[3.0, 0.0, 0.0], [3.0, 0.0, 0.0]]];
    let rows = format_list(rows.map(|row| format_list(row.map(|point| builder.add_point(point)))));
    let triangle = builder.add(format!("BEZIER_SURFACE('',1,1,{rows},.UNSPECIFIED.,.F.,.F.,.F.)"));
    let sphere = builder.add_surface("SPHERICAL_SURFACE", ",2.");
    let offset_sphere = builder.add(format!("OFFSET_SURFACE('',{sphere},1.,.F.)"));
    let cases =
        [(half_cylinder, 10.0 * PI), (disc, 9.0 * PI), (triangle, 6.0), (offset_sphere, 36.0 * PI)];
    for (surface, expected_area) in cases {
        let mut builder = builder.clone();
        let set = builder.add(format!("GEOMETRIC_SET('',({plane},{circle},{surface}))"));
        assert_near(parse_mesh("step", builder.finish_part(&[&set])).area(), expected_area, 0.005);
    }
}

#[test]
fn unsupported_solid_is_not_silently_omitted() {
    let mut builder = StepBuilder::default();
    let solid = builder.add_box();
    let csg = builder.add("CSG_SOLID('',$)");
    assert_error_contains(
        try_parse_mesh("step", builder.finish_part(&[&solid, &csg])),
        "unsupported entity CSG_SOLID",
    );
}

#[test]
fn exponential_expansion_exhausts_the_work_budget() {
    let mut builder = StepBuilder::default();
    let mut item = builder.add("TESSELLATED_WIRE('',(),$)");
    for _ in 0..60 {
        item = builder.add(format!("TESSELLATED_GEOMETRIC_SET('',({item},{item}))"));
    }
    assert_error_contains(try_parse_mesh("step", builder.finish_part(&[&item])), "operations");
}

#[test]
fn cyclic_definitions_are_rejected() {
    let mut builder = StepBuilder::default();
    let surface = builder.add("OFFSET_SURFACE('',#1,1.,.F.)");
    let curve = builder.add("TRIMMED_CURVE('',#2,(0.),(1.),.T.,.PARAMETER.)");
    let extrusion = builder.add(format!("SURFACE_OF_LINEAR_EXTRUSION('',{curve},$)"));
    for item in [surface, extrusion] {
        assert_error_contains(
            try_parse_mesh("step", builder.clone().finish_part(&[&item])),
            "nested over 256",
        );
    }
}
