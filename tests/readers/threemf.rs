//! 3MF packages, units, slicer helper volumes and extensions.

use std::io::{Cursor, Write};

use super::*;

const ROOT_PART: &str = "3D/3dmodel.model";

fn encode_package(documents: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in documents {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Formats an object of `count` boxes, 10 apart.
fn format_boxes(id: u32, count: u32) -> String {
    let points = format_lines(0..count, |box_index| {
        format_lines(CORNERS, |[x, y, z]| {
            format!("<vertex x='{}' y='{y}' z='{z}'/>", x + f64::from(10 * box_index))
        })
    });
    let triangles = format_lines(0..count, |box_index| {
        let triangles =
            box_triangles().into_iter().map(|triangle| triangle.map(|index| index + 8 * box_index));
        format_lines(triangles, |[a, b, c]| {
            format!("<triangle v1='{a}' v2='{b}' v3='{c}' paint='4'/>")
        })
    });
    format!(
        "<object id='{id}'><mesh><vertices>{points}</vertices><triangles>{triangles}</triangles></mesh></object>"
    )
}

fn format_model(objects: &str, item: &str) -> String {
    format!(
        "<?xml version='1.0'?><model><resources>{objects}</resources><build><item {item}/></build></model>"
    )
}

fn format_box_model() -> String {
    format_model(&format_boxes(1, 1), "objectid='1'")
}

pub fn encode_box() -> Vec<u8> {
    encode_package(&[(ROOT_PART, &format_box_model())])
}

fn parse_document(model: &str) -> shapedb::Result<Mesh> {
    try_parse_mesh("3mf", encode_package(&[(ROOT_PART, model)]))
}

#[test]
fn only_built_objects_and_core_elements_are_read() {
    assert_box(&parse_mesh("3mf", encode_box()));
    assert_box(
        &parse_document(&format_model(&(format_boxes(1, 1) + &format_boxes(2, 3)), "objectid='1'"))
            .unwrap(),
    );
    assert_box(
        &parse_document(&format_box_model().replace("<vertices>", "<vertices><s:vertex x='1'/>"))
            .unwrap(),
    );
    let prefixed =
        format_box_model().replace('<', "<m:").replace("<m:/", "</m:").replace("<m:?", "<?");
    assert_box(&parse_document(&prefixed).unwrap());
}

#[test]
fn components_in_other_documents_are_placed_in_millimetres() {
    let components = "<object id='1'><components>\
        <component objectid='1' p:path='/3D/Objects/a%20b.model'/>\
        <component objectid='1' p:path='/3d/objects/A B.model' transform='1 0 0 0 1 0 0 0 1 4 0 0'/>\
        </components></object>";
    let root = format_model(components, "objectid='1' transform='0 1 0 0 0 1 1 0 0 0 0 0'");
    let relationships = "<Relationships><Relationship Target='/a.png' Type='x/thumbnail'/>\
        <Relationship Target='main.model' Type='x/2013/01/3dmodel'/></Relationships>";
    let bytes = encode_package(&[
        ("_rels/.rels", relationships),
        ("main.model", &root.replace("<model>", "<model unit='centimeter'>")),
        ("3D/Objects/a b.model", &format_box_model()),
    ]);
    assert_measures(&parse_mesh("3mf", bytes), 5400.0, [30.0, 55.0, 20.0], 1e-6);
}

#[test]
fn prusa_volumes_that_are_not_printed_are_dropped() {
    let format_volume = |index: u32, key: &str, value: &str| {
        let range = format!("firstid='{}' lastid='{}'", 12 * index, 12 * index + 11);
        format!("<volume {range}><metadata type='volume' key='{key}' value='{value}'/></volume>")
    };
    let volumes = format_volume(0, "modifier", "1")
        + &format_volume(1, "volume_type", "ModelPart")
        + &format_volume(2, "volume_type", "NegativeVolume")
        + &format_volume(3, "volume_type", "SupportBlocker");
    let settings = format!("<config><object id='1'>{volumes}</object></config>");
    let root = format_model(&format_boxes(1, 4), "objectid='1'");
    assert_box(&parse_mesh(
        "3mf",
        encode_package(&[(ROOT_PART, &root), ("Metadata/Slic3r_PE_model.config", &settings)]),
    ));
}

#[test]
fn bambu_parts_that_are_not_printed_are_dropped() {
    let components = "<object id='3'><components><component objectid='2'/>\
        <component objectid='1' transform='9 0 0 0 9 0 0 0 9 0 0 0'/><component objectid='1'/>\
        </components></object>";
    let settings = "<config><object id='3'><part id='2' subtype='negative_part'/>\
        <part id='1' subtype='modifier_part'/><part id='1' subtype='normal_part'/></object></config>";
    let root =
        format_model(&(format_boxes(1, 1) + &format_boxes(2, 2) + components), "objectid='3'");
    assert_box(&parse_mesh(
        "3mf",
        encode_package(&[(ROOT_PART, &root), ("Metadata/model_settings.config", settings)]),
    ));
}

#[test]
fn malformed_models_and_decompression_bombs_are_rejected() {
    let cycle = "<object id='1'><components><component objectid='1'/></components></object>";
    for (model, cause) in [
        (format_model(cycle, "objectid='1'"), "contains itself"),
        (format_model(&format_boxes(1, 1), "objectid='2'"), "object 2 is not defined"),
        (format_box_model().replace("v3='7'", "v3='8'"), "vertex 8 of only 8"),
        (format_box_model().replace(" z='3'", ""), "no valid z"),
        (format_box_model().replace("<item objectid='1'/>", ""), "G-code"),
        (format_box_model().replace("</mesh>", "<b:beamlattice/></mesh>"), "beam lattice"),
        (format_box_model().replace("</build></model>", ""), "truncated"),
        (format_box_model() + &" ".repeat(32 << 20), "decompresses to over"),
    ] {
        assert_error_contains(parse_document(&model), cause);
    }
}

#[test]
fn cura_helper_meshes_are_dropped() {
    let with_metadata = |id: u32, count: u32, metadata: &str| {
        format_boxes(id, count).replace("<mesh>", &format!("{metadata}<mesh>"))
    };
    let group = "<object id='3'><components><component objectid='1'/><component objectid='2'/>\
        </components></object>";
    for setting in ["anti_overhang_mesh", "cutting_mesh", "infill_mesh", "support_mesh"] {
        for template in [
            format!(
                "<metadatagroup><metadata name='cura:{setting}'>VALUE</metadata></metadatagroup>"
            ),
            format!("<settings><setting key='{setting}'>VALUE</setting></settings>"),
        ] {
            let objects = with_metadata(1, 1, &template.replace("VALUE", "False"))
                + &with_metadata(2, 3, &template.replace("VALUE", "True"))
                + group;
            assert_box(&parse_document(&format_model(&objects, "objectid='3'")).unwrap());
            assert_box(
                &parse_document(&format_model(&objects, "objectid='1'/><item objectid='2'"))
                    .unwrap(),
            );
            assert_error_contains(
                parse_document(&format_model(&objects, "objectid='2'")),
                "only slicer helper volumes",
            );
        }
    }
}

#[test]
fn prusaslicer_3_helper_volumes_are_dropped() {
    let group = "<object id='3'><components><component objectid='2'/><component objectid='1'/>\
        </components></object>";
    let root = format_model(&(format_boxes(1, 1) + &format_boxes(2, 2) + group), "objectid='3'");
    let parse_project = |project: &str| {
        try_parse_mesh(
            "3mf",
            encode_package(&[(ROOT_PART, &root), ("Metadata/PrusaSlicer3_project.json", project)]),
        )
    };
    for volume_type in ["NegativeVolume", "ParameterModifier", "SupportBlocker", "SupportEnforcer"]
    {
        let volumes = serde_json::json!([{"id": 2, "type": volume_type}, {"id": 1}]);
        let project = serde_json::json!({"objects": [{"id": 3, "volumes": volumes}]});
        assert_box(&parse_project(&project.to_string()).unwrap());
    }
    assert_error_contains(parse_project("{\"objects\": ["), "the JSON is invalid");
}

#[test]
fn slic3r_modifiers_are_dropped() {
    let volumes = "<slic3r:volumes><slic3r:volume ts='0' te='11' modifier='0'/>\
        <slic3r:volume ts='12' te='23' modifier='1'></slic3r:volume></slic3r:volumes></mesh>";
    assert_box(
        &parse_document(&format_model(
            &format_boxes(1, 2).replace("</mesh>", volumes),
            "objectid='1'",
        ))
        .unwrap(),
    );
}

#[test]
fn support_objects_are_read_only_without_a_model() {
    for object_type in ["support", "solidsupport", "other"] {
        let format_typed = |id, count| {
            format_boxes(id, count).replace("<object", &format!("<object type='{object_type}'"))
        };
        let objects = format_boxes(1, 1) + &format_typed(2, 3);
        assert_box(
            &parse_document(&format_model(&objects, "objectid='1'/><item objectid='2'")).unwrap(),
        );
        assert_box(&parse_document(&format_model(&format_typed(1, 1), "objectid='1'")).unwrap());
    }
}

#[test]
fn required_extensions_are_rejected_only_if_they_may_change_geometry() {
    let format_requiring = |name: &str| {
        let namespace = format!("http://schemas.microsoft.com/3dmanufacturing/{name}");
        format_box_model()
            .replace("<model>", &format!("<model xmlns:e='{namespace}' requiredextensions='e'>"))
    };
    for name in ["material/2015/02", "production/2015/06", "slice/2015/07"] {
        assert_box(&parse_document(&format_requiring(name)).unwrap());
    }
    for name in ["beamlattice/2017/02", "securecontent/2019/04", "material/other/2030/01"] {
        assert_error_contains(parse_document(&format_requiring(name)), name);
    }
    let preview =
        format_requiring("slice/2015/07").replace("<object", "<object e:meshresolution='lowres'");
    assert_error_contains(parse_document(&preview), "low-resolution");
}
