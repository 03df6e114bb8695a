//! Faces whose boundary or surface touches itself.

use std::f64::consts::{PI, TAU};

use super::builder::{AREA_TOLERANCE, StepBuilder, convert_cylindrical};
use crate::*;

/// A bore of radius 5 that is tangent to a sphere of radius 10 cuts it in Viviani's curve.
#[test]
fn hole_in_a_sphere_can_touch_itself() {
    let sample_lobe = |side: f64| {
        (0..80).map(move |step| {
            let angle = TAU * f64::from(step) / 80.0;
            5.0 * DVec3::X
                + convert_cylindrical(5.0, -side * angle, side * 10.0 * (angle / 2.0).sin())
        })
    };
    for start_index in [0, 40, 80, 120] {
        let mut builder = StepBuilder::default();
        let sphere = builder.add_surface("SPHERICAL_SURFACE", ",10.");
        let mut points: Vec<DVec3> = sample_lobe(1.0).chain(sample_lobe(-1.0)).collect();
        points.rotate_left(start_index);
        let hole = builder.add_polygon(points);
        let expected = 400.0 * PI - 200.0 * (PI - 2.0);
        assert_near(builder.read_face(&sphere, &[hole]).area(), expected, AREA_TOLERANCE);
    }
}

/// Each meridian passes through the centre, with its vertex there or on the equator.
#[test]
fn sector_of_a_horn_torus_has_its_exact_area() {
    for (sector_angle, vertex_radius) in [(1.0, 0.0), (4.0, 0.0), (4.0, 10.0)] {
        let mut builder = StepBuilder::default();
        let torus = builder.add_surface("TOROIDAL_SURFACE", ",5.,5.");
        let meridians = [(0.0, 1.0), (sector_angle, -1.0)].map(|(angle, sense): (f64, f64)| {
            let radial = convert_cylindrical(1.0, angle, 0.0);
            let circle = builder.add_circle(5.0 * radial, sense * DVec3::Z.cross(radial), 5.0);
            let edge = builder.add_edge(&circle, vertex_radius * radial, vertex_radius * radial);
            builder.add_edge_loop(&[edge])
        });
        let expected = sector_angle * TAU * 25.0;
        assert_near(builder.read_face(&torus, &meridians).area(), expected, AREA_TOLERANCE);
    }
}

/// Two holes meet at the vertex of both seams, so the loop is connected with the equator's two
/// traversals in either order.
#[test]
fn seam_of_a_torus_can_be_listed_in_either_order() {
    let get_position =
        |(u, v): (f64, f64)| convert_cylindrical(8.0 + 3.0 * v.cos(), u, 3.0 * v.sin());
    let areas = [[0, 1], [1, 0]].map(|order| {
        let mut builder = StepBuilder::default();
        let torus = builder.add_surface("TOROIDAL_SURFACE", ",8.,3.");
        let vertex = get_position((0.0, 0.0));
        let [top, bottom] = [1.0, -1.0].map(|v| get_position((0.0, v)));
        let circles = [
            (builder.add_circle(DVec3::ZERO, DVec3::Z, 11.0), [vertex, vertex]),
            (builder.add_circle(8.0 * DVec3::X, -DVec3::Y, 3.0), [top, bottom]),
        ];
        let [equator, meridian] = circles.map(|(circle, [start, end])| {
            let edge = builder.add_edge(&circle, start, end);
            let reversed = builder.add(format!("ORIENTED_EDGE('',*,*,{edge},.F.)"));
            [edge, reversed]
        });
        let mut add_half_hole = |u_sign: f64, [start, end]: [f64; 2]| {
            let fractions = (0..=20).map(|step| f64::from(step) / 20.0);
            let parameters = fractions.map(|t| (u_sign * t * (1.0 - t), start + t * (end - start)));
            builder.add_polyline_edge(&parameters.map(get_position).collect::<Vec<_>>())
        };
        let mut edges = [
            equator[order[0]].clone(),
            add_half_hole(-1.0, [0.0, 1.0]),
            meridian[0].clone(),
            add_half_hole(-1.0, [-1.0, 0.0]),
            equator[order[1]].clone(),
            add_half_hole(1.0, [0.0, -1.0]),
            meridian[1].clone(),
            add_half_hole(1.0, [1.0, 0.0]),
        ];
        edges.rotate_left(1);
        let outline = builder.add_edge_loop(&edges);
        builder.read_face(&torus, &[outline]).area()
    });
    // Each half hole has the area of the integral of 3 (8 + 3 cos v) v (1 - v) from 0 to 1.
    let half_hole_area = 4.0 + 9.0 * (2.0 * 1f64.sin() - 1f64.cos() - 1.0);
    for area in areas {
        assert_near(area, TAU * TAU * 24.0 - 4.0 * half_hole_area, AREA_TOLERANCE);
    }
}
