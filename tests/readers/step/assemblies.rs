//! Placement of components.

use super::builder::{Id, StepBuilder};
use crate::*;

/// A product, its representation, and a frame among that representation's items.
struct Component {
    product: Id,
    representation: Id,
    frame: Id,
}

fn add_component(builder: &mut StepBuilder, frame_origin: [f64; 3], items: &[&Id]) -> Component {
    let frame = builder.add_frame(frame_origin, DVec3::Z);
    let representation = builder.add_representation(&[&[&frame], items].concat());
    Component { product: builder.add_product(&representation), representation, frame }
}

fn add_usage(builder: &mut StepBuilder, parent: &Component, child: &Component) -> Id {
    builder.add(format!(
        "NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',{},{},$)",
        parent.product, child.product
    ))
}

/// Positions `usage`, with the representations and the frames each in the given order.
fn add_position(
    builder: &mut StepBuilder,
    usage: &Id,
    representations: [&Component; 2],
    frames: [&Component; 2],
) {
    let [first, second] = frames.map(|component| &component.frame);
    let transformation =
        builder.add(format!("ITEM_DEFINED_TRANSFORMATION('','',{first},{second})"));
    let [first, second] = representations.map(|component| &component.representation);
    let relationship = builder.add(format!(
        "(REPRESENTATION_RELATIONSHIP('','',{first},{second})\
         REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({transformation})\
         SHAPE_REPRESENTATION_RELATIONSHIP())"
    ));
    let shape = builder.add(format!("PRODUCT_DEFINITION_SHAPE('','',{usage})"));
    builder.add(format!("CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relationship},{shape})"));
}

#[track_caller]
fn assert_translated_box(mesh: &Mesh, expected: DVec3) {
    assert_near(mesh.area(), 27.0, 1e-4);
    let actual = collect_triangles(mesh).into_iter().flatten().fold(DVec3::INFINITY, DVec3::min);
    let original = CORNERS.map(DVec3::from).into_iter().fold(DVec3::INFINITY, DVec3::min);
    assert!(
        (actual - original).abs_diff_eq(expected, 1e-4),
        "{actual} - {original} is not {expected}"
    );
}

#[test]
fn placement_does_not_depend_on_the_order_of_representations_or_items() {
    for (representation_index, frame_index) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let mut builder = StepBuilder::default();
        let solid = builder.add_box();
        let child = add_component(&mut builder, [1.0, 0.0, 0.0], &[&solid]);
        let parent = add_component(&mut builder, [10.0, 20.0, 0.0], &[]);
        let orders = [[&child, &parent], [&parent, &child]];
        let usage = add_usage(&mut builder, &parent, &child);
        add_position(&mut builder, &usage, orders[representation_index], orders[frame_index]);
        assert_translated_box(&parse_mesh("step", builder.to_text()), DVec3::new(9.0, 20.0, 0.0));
    }
}

#[test]
fn mapped_item_places_its_product_once() {
    let mut builder = StepBuilder::default();
    let solid = builder.add_box();
    let child = add_component(&mut builder, [1.0, 0.0, 0.0], &[&solid]);
    let map = builder.add(format!("REPRESENTATION_MAP({},{})", child.frame, child.representation));
    let target = builder.add_frame([0.0, 0.0, 7.0], DVec3::Z);
    let item = builder.add(format!("MAPPED_ITEM('',{map},{target})"));
    let parent = add_component(&mut builder, [0.0, 0.0, 7.0], &[&item]);
    let expected = DVec3::new(-1.0, 0.0, 7.0);
    assert_translated_box(&parse_mesh("step", builder.to_text()), expected);
    let usage = add_usage(&mut builder, &parent, &child);
    assert_translated_box(&parse_mesh("step", builder.to_text()), expected);
    add_position(&mut builder, &usage, [&child, &parent], [&child, &parent]);
    assert_translated_box(&parse_mesh("step", builder.to_text()), expected);
}

/// Returns a chain of products with a box in the first. Each level translates it by 1 in x.
fn build_chain(level_count: usize) -> (StepBuilder, Vec<Component>) {
    let mut builder = StepBuilder::default();
    let solid = builder.add_box();
    let mut levels = vec![add_component(&mut builder, [0.0; 3], &[&solid])];
    for level in 1..level_count {
        let parent = add_component(&mut builder, [level as f64, 0.0, 0.0], &[]);
        let child = &levels[level - 1];
        let usage = add_usage(&mut builder, &parent, child);
        add_position(&mut builder, &usage, [child, &parent], [child, &parent]);
        levels.push(parent);
    }
    (builder, levels)
}

#[test]
fn nesting_limit_is_256() {
    assert_translated_box(&parse_mesh("step", build_chain(256).0.to_text()), DVec3::X * 255.0);
    assert_error_contains(try_parse_mesh("step", build_chain(257).0.to_text()), "256");
}

#[test]
fn cyclic_assembly_is_rejected() {
    let (mut builder, levels) = build_chain(3);
    add_usage(&mut builder, &levels[0], &levels[2]);
    assert_error_contains(try_parse_mesh("step", builder.to_text()), "contains itself");
}
