//! Curved faces with closed-form areas.

use std::collections::HashMap;
use std::f64::consts::{PI, TAU};

use super::builder::{AREA_TOLERANCE, Id, StepBuilder, convert_cylindrical, format_list};
use crate::*;

/// Adds a clockwise rectangle in the angle and height of a cylinder of radius 5.
fn add_window(builder: &mut StepBuilder, angles: [f64; 2], heights: [f64; 2]) -> Id {
    let sample_arc = |z| {
        (0..=20).map(move |step| {
            convert_cylindrical(
                5.0,
                angles[0] + (angles[1] - angles[0]) * f64::from(step) / 20.0,
                z,
            )
        })
    };
    builder.add_polygon(sample_arc(heights[1]).chain(sample_arc(heights[0]).rev()))
}

/// The windows overlap in angle, so no straight seam joins the two rings.
#[test]
fn cylinder_without_a_seam_can_have_holes_all_round() {
    for upper_axis in [-DVec3::Z, DVec3::Z] {
        let mut builder = StepBuilder::default();
        let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",5.");
        let mut loops = vec![builder.add_circle_loop([0.0, 0.0, 20.0], upper_axis, 5.0)];
        for index in (0..6).map(f64::from) {
            let angles = [2.0 * index, 2.0 * index + 3.0];
            loops.push(add_window(&mut builder, angles, [3.0 * index + 1.0, 3.0 * index + 3.0]));
        }
        loops.push(builder.add_circle_loop(DVec3::ZERO, DVec3::Z, 5.0));
        let mesh = builder.read_face(&cylinder, &loops);
        assert_near(mesh.area(), 5.0 * (TAU * 20.0 - 6.0 * 3.0 * 2.0), 0.003);
        let deflection = 5e-4 * DVec3::from(mesh.extents()).length();
        for [a, b, c] in collect_triangles(&mesh) {
            assert_near(a.truncate().length(), 5.0, 1e-6);
            assert!(5.0 - ((a + b + c) / 3.0).truncate().length() < 1.3 * deflection);
        }
    }
}

#[test]
fn helical_strip_can_make_many_turns() {
    let mut builder = StepBuilder::default();
    let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",5.");
    let sample_helix = |z: f64| {
        (0..=800)
            .map(move |step| f64::from(step) / 40.0)
            .map(move |turns| convert_cylindrical(5.0, TAU * turns, z + turns))
    };
    let strip = builder.add_polygon(sample_helix(0.0).chain(sample_helix(0.3).rev()));
    assert_near(builder.read_face(&cylinder, &[strip]).area(), 20.0 * TAU * 5.0 * 0.3, 0.003);
}

#[test]
fn single_ring_is_closed_by_the_pole_on_its_left() {
    for axis in [DVec3::Z, DVec3::X, DVec3::new(1.0, 2.0, -3.0).normalize()] {
        for (normal, height) in [(axis, 2.0), (-axis, 8.0)] {
            let mut builder = StepBuilder::default();
            let sphere = builder.add_surface("SPHERICAL_SURFACE", ",5.");
            let ring = builder.add_circle_loop(3.0 * axis, normal, 4.0);
            assert_near(
                builder.read_face(&sphere, &[ring]).area(),
                TAU * 5.0 * height,
                AREA_TOLERANCE,
            );
        }
    }
    for z in [4.0, -4.0] {
        let mut builder = StepBuilder::default();
        let cone = builder.add_surface("CONICAL_SURFACE", &format!(",0.,{}", 0.75f64.atan()));
        let ring = builder.add_circle_loop([0.0, 0.0, z], -DVec3::Z, 3.0);
        assert_near(builder.read_face(&cone, &[ring]).area(), 15.0 * PI, AREA_TOLERANCE);
    }
}

/// By Pappus's theorem, the band of a torus from v = 0 to `angle` has this area.
fn compute_band_area(major: f64, minor: f64, angle: f64) -> f64 {
    TAU * minor * (major * angle + minor * angle.sin())
}

#[test]
fn torus_bands_have_their_exact_areas() {
    // The surface, its effective radii and the angle at which the band ends.
    let cases = [
        ("TOROIDAL_SURFACE", ",8.,3.", 8.0, 3.0, 1.0),
        ("TOROIDAL_SURFACE", ",8.,3.", 8.0, 3.0, 5.0),
        ("TOROIDAL_SURFACE", ",3.,3.", 3.0, 3.0, 2.0),
        ("TOROIDAL_SURFACE", ",-4.,10.", -4.0, 10.0, 0.7),
        ("DEGENERATE_TOROIDAL_SURFACE", ",4.,10.,.T.", 4.0, 10.0, 1.8),
        ("DEGENERATE_TOROIDAL_SURFACE", ",4.,10.,.F.", -4.0, 10.0, 0.7),
    ];
    for (kind, parameters, major, minor, angle) in cases {
        let mut builder = StepBuilder::default();
        let torus = builder.add_surface(kind, parameters);
        let rings = [(0.0, DVec3::Z), (angle, -DVec3::Z)].map(|(v, axis): (f64, DVec3)| {
            builder.add_circle_loop([0.0, 0.0, minor * v.sin()], axis, major + minor * v.cos())
        });
        assert_near(
            builder.read_face(&torus, &rings).area(),
            compute_band_area(major, minor, angle),
            AREA_TOLERANCE,
        );
    }
}

#[test]
fn torus_with_only_a_hole_is_the_rest_of_the_torus() {
    let mut builder = StepBuilder::default();
    let torus = builder.add_surface("TOROIDAL_SURFACE", ",8.,3.");
    let outline = (0..40).map(|step| {
        let (v, u) = (-TAU * f64::from(step) / 40.0).sin_cos();
        convert_cylindrical(8.0 + 3.0 * (0.2 * v).cos(), 0.1 * u, 3.0 * (0.2 * v).sin())
    });
    let hole = builder.add_polygon(outline);
    let expected = compute_band_area(8.0, 3.0, TAU) - PI * 1.1 * 0.6;
    assert_near(builder.read_face(&torus, &[hole]).area(), expected, AREA_TOLERANCE);
}

/// A rational cylinder that is closed in u, in the complex-instance form.
fn add_spline_cylinder(builder: &mut StepBuilder) -> Id {
    let rows = format_list((0..9).map(|index| {
        let radius = if index % 2 == 0 { 5.0 } else { 50f64.sqrt() };
        format_list([-1.0, 11.0].map(|z| {
            builder.add_point(convert_cylindrical(radius, f64::from(index) * PI / 4.0, z))
        }))
    }));
    let weights = format_list((0..9).map(|index| format_list([0.5f64.sqrt().powi(index % 2); 2])));
    builder.add(format!(
        "(BOUNDED_SURFACE()B_SPLINE_SURFACE(2,1,{rows},.UNSPECIFIED.,.F.,.F.,.F.)\
         B_SPLINE_SURFACE_WITH_KNOTS((3,2,2,2,3),(2,2),(0.,1.,2.,3.,4.),(0.,1.),.UNSPECIFIED.)\
         RATIONAL_B_SPLINE_SURFACE({weights})REPRESENTATION_ITEM('')SURFACE())"
    ))
}

#[test]
fn boundary_can_be_slightly_off_its_surface() {
    let write_tube = |radius: f64| {
        let mut builder = StepBuilder::default();
        let surface = add_spline_cylinder(&mut builder);
        let rings = [(0.0, DVec3::Z), (10.0, -DVec3::Z)]
            .map(|(z, axis)| builder.add_circle_loop([0.0, 0.0, z], axis, radius));
        let face = builder.add_face(&surface, &rings);
        builder.finish_part(&[&face])
    };
    assert_near(parse_mesh("step", write_tube(5.0)).area(), 100.0 * PI, 0.003);
    assert_near(parse_mesh("step", write_tube(5.05)).area(), 100.0 * PI, 0.01);
    assert_error_contains(try_parse_mesh("step", write_tube(9.0)), "from its surface");
}

#[test]
fn revolved_profile_can_cross_its_axis() {
    let mut builder = StepBuilder::default();
    let profile = builder.add_polyline(&[DVec3::new(-6.0, 0.0, -8.0), DVec3::new(6.0, 0.0, 8.0)]);
    let origin = builder.add_point(DVec3::ZERO);
    let axis = builder.add(format!("AXIS1_PLACEMENT('',{origin},$)"));
    let surface = builder.add(format!("SURFACE_OF_REVOLUTION('',{profile},{axis})"));
    let ring = builder.add_circle_loop([0.0, 0.0, 4.0], -DVec3::Z, 3.0);
    assert_near(builder.read_face(&surface, &[ring]).area(), 15.0 * PI, AREA_TOLERANCE);
}

#[test]
fn adjacent_faces_share_their_edge_vertices() {
    for name in ["sphere", "torus", "hyperbola", "parabola", "assembly"] {
        let mut balance_by_side = HashMap::new();
        for &[a, b, c] in super::read_sample(name).triangles() {
            for (start, end) in [(a, b), (b, c), (c, a)] {
                *balance_by_side.entry((start.min(end), start.max(end))).or_insert(0) +=
                    if start < end { 1 } else { -1 };
            }
        }
        assert!(balance_by_side.values().all(|&balance| balance == 0), "{name} is not watertight");
    }
}

/// Adds the line with constant `v` in the parameters of `surface`, for one turn in u.
fn add_parameter_line(builder: &mut StepBuilder, surface: &Id, v: f64) -> Id {
    let line = builder.add_polyline(&[DVec3::new(0.0, v, 0.0), DVec3::new(TAU, v, 0.0)]);
    let definition = builder.add(format!("DEFINITIONAL_REPRESENTATION('',({line}),$)"));
    builder.add(format!("PCURVE('',{surface},{definition})"))
}

/// A circle revolved about its diameter covers a sphere twice, with opposite normals.
#[test]
fn parameter_curve_selects_the_sheet_of_a_double_cover() {
    let angle = 0.6f64.asin();
    for (v, height) in [(angle, 2.0), (PI - angle, 8.0)] {
        let mut builder = StepBuilder::default();
        let profile = builder.add_circle(DVec3::ZERO, -DVec3::Y, 5.0);
        let axis = builder.add_frame(DVec3::ZERO, DVec3::Z);
        let surface = builder.add(format!("SURFACE_OF_REVOLUTION('',{profile},{axis})"));
        let pcurve = add_parameter_line(&mut builder, &surface, v);
        let circle = builder.add_circle([0.0, 0.0, 3.0], DVec3::Z, 4.0);
        let curve = builder.add(format!("SURFACE_CURVE('',{circle},({pcurve}),.CURVE_3D.)"));
        let edge = builder.add_edge(&curve, [4.0, 0.0, 3.0], [4.0, 0.0, 3.0]);
        let ring = builder.add_edge_loop(&[edge]);
        assert_near(
            builder.read_face(&surface, &[ring]).area(),
            TAU * 5.0 * height,
            AREA_TOLERANCE,
        );
    }
}

#[test]
fn edge_can_be_given_only_in_surface_parameters() {
    let mut builder = StepBuilder::default();
    let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",5.");
    let rings = [1.0, 4.0].map(|z| {
        let pcurve = add_parameter_line(&mut builder, &cylinder, z);
        let edge = builder.add_edge(&pcurve, [5.0, 0.0, z], [5.0, 0.0, z]);
        builder.add_edge_loop(&[edge])
    });
    assert_near(builder.read_face(&cylinder, &rings).area(), 30.0 * PI, AREA_TOLERANCE);
}

#[test]
fn offset_of_a_degenerate_torus_keeps_its_sheet() {
    let mut builder = StepBuilder::default();
    let torus = builder.add_surface("DEGENERATE_TOROIDAL_SURFACE", ",4.,10.,.T.");
    let surface = builder.add(format!("OFFSET_SURFACE('',{torus},2.,.F.)"));
    let rings = [(0.0, DVec3::Z), (1.0, -DVec3::Z)].map(|(v, axis): (f64, DVec3)| {
        builder.add_circle_loop([0.0, 0.0, 12.0 * v.sin()], axis, 4.0 + 12.0 * v.cos())
    });
    let expected = compute_band_area(4.0, 12.0, 1.0);
    assert_near(builder.read_face(&surface, &rings).area(), expected, AREA_TOLERANCE);
}

/// One turn of a helix and a line back to its start go round the cylinder, and enclose a triangle.
#[test]
fn single_ring_without_a_pole_bounds_the_smallest_face() {
    let write_face = |pitch: f64| {
        let mut builder = StepBuilder::default();
        let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",5.");
        let turns = (0..=80).map(|step| f64::from(step) / 80.0);
        let ring = builder
            .add_polygon(turns.map(|turn| convert_cylindrical(5.0, TAU * turn, pitch * turn)));
        let face = builder.add_face(&cylinder, &[ring]);
        builder.finish_part(&[&face])
    };
    assert_near(parse_mesh("step", write_face(2.0)).area(), TAU * 5.0, AREA_TOLERANCE);
    assert_error_contains(
        try_parse_mesh("step", write_face(0.0)),
        "no other loop or pole closes it",
    );
}

#[test]
fn wrong_sense_flag_is_corrected_by_the_shell() {
    let mut builder = StepBuilder::default();
    let cylinder = builder.add_surface("CYLINDRICAL_SURFACE", ",5.");
    let rings = [(0.0, DVec3::Z), (4.0, -DVec3::Z)];
    let loops = rings.map(|(z, axis)| builder.add_circle_loop([0.0, 0.0, z], axis, 5.0));
    let mut faces = vec![builder.add_face(&cylinder, &loops)];
    for (z, axis) in rings {
        // Both planes face down, which is inward for the top.
        let frame = builder.add_frame([0.0, 0.0, z], -DVec3::Z);
        let plane = builder.add(format!("PLANE('',{frame})"));
        let outline = builder.add_circle_loop([0.0, 0.0, z], -axis, 5.0);
        faces.push(builder.add_face(&plane, &[outline]));
    }
    let solid = builder.add_solid(&faces);
    assert_near(
        compute_volume(&parse_mesh("step", builder.finish_part(&[&solid]))),
        100.0 * PI,
        AREA_TOLERANCE,
    );
}
