//! Bodies that are thinner than their deflection.

use std::f64::consts::{PI, TAU};

use super::builder::{AREA_TOLERANCE, StepBuilder, convert_cylindrical, format_list};
use crate::*;

#[test]
fn thin_torus_has_its_exact_area() {
    for minor in [2.0, 0.5, 0.1] {
        let mut builder = StepBuilder::default();
        let torus = builder.add_surface("TOROIDAL_SURFACE", &format!(",500.,{minor:?}"));
        let rings = [(-minor, DVec3::Z), (minor, -DVec3::Z)]
            .map(|(z, axis)| builder.add_circle_loop([0.0, 0.0, z], axis, 500.0));
        let expected = TAU * minor * (500.0 * PI + 2.0 * minor);
        assert_near(builder.read_face(&torus, &rings).area(), expected, AREA_TOLERANCE);
    }
}

/// The circles start at different angles, so their chords cross at the default deflection.
#[test]
fn narrow_annulus_has_its_exact_area() {
    let mut builder = StepBuilder::default();
    let plane = builder.add_surface("PLANE", "");
    let circles = [(100.0, 0.0, DVec3::Z), (99.98, 0.03, -DVec3::Z)];
    let loops = circles.map(|(radius, angle, axis)| {
        let circle = builder.add_circle(DVec3::ZERO, axis, radius);
        let vertex = convert_cylindrical(radius, angle, 0.0);
        let edge = builder.add_edge(&circle, vertex, vertex);
        builder.add_edge_loop(&[edge])
    });
    assert_near(builder.read_face(&plane, &loops).area(), PI * 199.98 * 0.02, AREA_TOLERANCE);
}

/// Each knot span makes two turns. The reference is the surface alone, which needs no projection.
#[test]
fn boundary_of_a_coil_is_projected_to_its_own_turn() {
    const DEGREE: u32 = 16;
    const SPAN_COUNT: u32 = 4;
    let mut builder = StepBuilder::default();
    let rows = [0.0, 0.1].map(|z| {
        let turns =
            (0..=DEGREE * SPAN_COUNT).map(|index| 2.0 * f64::from(index) / f64::from(DEGREE));
        turns.map(|turn| convert_cylindrical(10.0, TAU * turn, z + 0.3 * turn)).collect::<Vec<_>>()
    });
    let [lower, upper] =
        rows.each_ref().map(|row| format_list(row.iter().map(|&point| builder.add_point(point))));
    let knots = format_list((0..=SPAN_COUNT).map(|index| format!("{index}.")));
    let multiplicities =
        format_list((0..=SPAN_COUNT).map(|index| DEGREE + u32::from(index % SPAN_COUNT == 0)));
    let surface = builder.add(format!(
        "B_SPLINE_SURFACE_WITH_KNOTS('',1,{DEGREE},({lower},{upper}),.UNSPECIFIED.,.F.,.F.,.F.,\
         (2,2),{multiplicities},(0.,1.),{knots},.UNSPECIFIED.)"
    ));
    let expected = parse_mesh("step", builder.clone().finish_part(&[&surface])).area();
    let [lower, upper] = [lower, upper].map(|points| {
        builder.add(format!(
            "B_SPLINE_CURVE_WITH_KNOTS('',{DEGREE},{points},.UNSPECIFIED.,.F.,.F.,\
             {multiplicities},{knots},.UNSPECIFIED.)"
        ))
    });
    let starts = rows.each_ref().map(|row| row[0]);
    let ends = rows.each_ref().map(|row| row[row.len() - 1]);
    let edges = [
        builder.add_polyline_edge(&starts),
        builder.add_edge(&upper, starts[1], ends[1]),
        builder.add_polyline_edge(&[ends[1], ends[0]]),
        builder.add_edge(&lower, ends[0], starts[0]),
    ];
    let outline = builder.add_edge_loop(&edges);
    assert_near(builder.read_face(&surface, &[outline]).area(), expected, AREA_TOLERANCE);
}
