//! Unusual and invalid boundaries of planar faces.

use std::f64::consts::PI;

use shapedb::random::Random;

use super::builder::{AREA_TOLERANCE, StepBuilder, convert_cylindrical};
use crate::*;

fn read_planar_face(points: &[[f64; 2]]) -> Mesh {
    let mut builder = StepBuilder::default();
    let plane = builder.add_surface("PLANE", "");
    let polygon = builder.add_polygon(points.iter().map(|&[x, y]| [x, y, 0.0]));
    builder.read_face(&plane, &[polygon])
}

#[test]
fn zero_width_slits_remove_no_area() {
    let spike = [[0.0, 0.0], [4.0, 0.0], [4.0, 3.0], [4.0, 0.0], [10.0, 0.0]];
    let keyhole = [[10.0, 6.0], [8.0, 6.0], [8.0, 4.0], [6.0, 4.0], [6.0, 6.0], [10.0, 6.0]];
    let mesh = read_planar_face(&[&spike[..], &keyhole, &[[10.0, 10.0], [0.0, 10.0]]].concat());
    assert_near(mesh.area(), 96.0, 1e-6);
}

/// The reference is the even-odd area by integration over scan lines.
#[test]
fn self_crossing_boundaries_follow_the_even_odd_rule() {
    const ROW_COUNT: usize = 2000;
    let mut random = Random::new(7);
    for _ in 0..200 {
        let points: Vec<[f64; 2]> =
            (0..9).map(|_| [(); 2].map(|()| random.next_below(8) as f64)).collect();
        let mut expected = 0.0;
        for row in 0..ROW_COUNT {
            let y = 8.0 * (row as f64 + 0.5) / ROW_COUNT as f64;
            let sides = points.iter().zip(points.iter().cycle().skip(1));
            let mut crossings: Vec<f64> = sides
                .filter(|(a, b)| (a[1] > y) != (b[1] > y))
                .map(|(a, b)| a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0]))
                .collect();
            crossings.sort_by(f64::total_cmp);
            expected += crossings.chunks(2).map(|pair| pair[1] - pair[0]).sum::<f64>() * 8.0
                / ROW_COUNT as f64;
        }
        assert_near(read_planar_face(&points).area(), expected, 0.005);
    }
}

#[test]
fn hole_can_be_tangent_to_the_outer_loop() {
    for step in 0..20 {
        let mut builder = StepBuilder::default();
        let plane = builder.add_surface("PLANE", "");
        let outer = builder.add_circle_loop(DVec3::ZERO, DVec3::Z, 10.0);
        let hole =
            builder.add_circle_loop(convert_cylindrical(2.0, f64::from(step), 0.0), -DVec3::Z, 8.0);
        assert_near(builder.read_face(&plane, &[hole, outer]).area(), 36.0 * PI, AREA_TOLERANCE);
    }
}

#[test]
fn trimmed_curve_sense_selects_the_arc() {
    for (sense, expected_area) in [(".T.", 25.0 * PI), (".F.", 75.0 * PI)] {
        let mut builder = StepBuilder::default();
        let plane = builder.add_surface("PLANE", "");
        let circle = builder.add_circle(DVec3::ZERO, DVec3::Z, 10.0);
        let arc = builder.add(format!(
            "TRIMMED_CURVE('',{circle},(PARAMETER_VALUE(0.)),(PARAMETER_VALUE({})),{sense},.PARAMETER.)",
            PI / 2.0
        ));
        let arc = builder.add_edge(&arc, DVec3::X * 10.0, DVec3::Y * 10.0);
        let radii = builder.add_polyline_edge(&[DVec3::Y * 10.0, DVec3::ZERO, DVec3::X * 10.0]);
        let outline = builder.add_edge_loop(&[arc, radii]);
        assert_near(builder.read_face(&plane, &[outline]).area(), expected_area, AREA_TOLERANCE);
    }
}

#[test]
fn edges_out_of_order_or_reversed_are_rejoined() {
    let mut builder = StepBuilder::default();
    let plane = builder.add_surface("PLANE", "");
    let square = [DVec3::ZERO, DVec3::X, DVec3::X + DVec3::Y, DVec3::Y];
    let edges = [[0, 1], [2, 3], [2, 1], [3, 0]]
        .map(|ends| builder.add_polyline_edge(&ends.map(|end| square[end])));
    let outline = builder.add_edge_loop(&edges);
    assert_near(builder.read_face(&plane, &[outline]).area(), 1.0, 1e-6);
}
