//! Clusters, and the dimensions, volume and attributes that results show and filters use.

use glam::DVec3;
use serde_json::json;
use shapedb::archive::ModelDetails;
use shapedb::{Archive, Filter, Mesh};

use crate::command::run_command;
use crate::shapes::{PARTS, build_archive, build_soup, fast_index_options, get_part};
use crate::shapes::{random_similarity, revolve_profile, transform_mesh, write_obj};

/// A closed prism with a square section whose sides are `side`.
fn create_bar(side: f64, length: f64) -> Mesh {
    let radius = side / 2f64.sqrt();
    let profile = [[0.0, 0.0], [radius, 0.0], [radius, length], [0.0, length]];
    build_soup(&revolve_profile(0.0, 4, &profile))
}

fn create_bar_archive() -> (Archive, tempfile::TempDir) {
    let tube = build_soup(&revolve_profile(0.0, 4, &[[5.0, 0.0], [5.0, 30.0]]));
    let meshes = [
        ("bar", transform_mesh(&create_bar(8.0, 40.0), random_similarity(1, 1.0))),
        ("cube", transform_mesh(&create_bar(10.0, 10.0), random_similarity(2, -1.0))),
        ("tube", tube),
    ];
    build_archive(meshes.map(|(key, mesh)| (key.to_owned(), mesh)))
}

fn select_keys(archive: &Archive, condition: &str) -> Vec<String> {
    let snapshot = archive.snapshot().unwrap();
    let filter = Filter::parse(condition).unwrap();
    let filter = archive.resolve_filter(&snapshot, Some(&filter)).unwrap();
    snapshot.keys_where(filter.as_ref()).unwrap().into_iter().map(str::to_owned).collect()
}

fn assert_measures_and_filters(archive: &Archive) {
    let read_details = |key| ModelDetails::read(&archive.get_model(key).unwrap()).unwrap();
    for (key, dimensions, volume) in [("bar", [40.0, 8.0, 8.0], 2560.0), ("cube", [10.0; 3], 1e3)] {
        let details = read_details(key);
        let actual = DVec3::from(details.dimensions.unwrap());
        assert!(actual.abs_diff_eq(dimensions.into(), 0.01), "{key}: {actual}");
        assert!((details.volume.unwrap() - volume).abs() < 1.0, "{key}: {details:?}");
    }
    assert_eq!(read_details("tube").volume, None);
    assert_eq!(select_keys(archive, "volume > 2000"), ["bar"]);
    assert_eq!(select_keys(archive, "not volume > 2000"), ["cube", "tube"]);
    assert_eq!(select_keys(archive, "length > 20 and height < 7.5"), ["tube"]);
    assert_eq!(select_keys(archive, "length in (30, 31) or width > 9"), ["cube", "tube"]);
}

#[test]
fn dimensions_and_volume_are_filtered_in_any_pose_whether_or_not_they_are_stored() {
    let (archive, _directory) = create_bar_archive();
    assert_measures_and_filters(&archive);

    let mut transaction = archive.database().unwrap().write().unwrap();
    for key in ["bar", "tube"] {
        let is_measure = |name: &str| ["_length", "_width", "_height", "_volume"].contains(&name);
        transaction
            .update_attributes(key, |values| values.retain(|name, _| !is_measure(name)))
            .unwrap();
    }
    transaction.commit().unwrap();
    assert_measures_and_filters(&archive);
    assert_eq!(archive.upgrade().unwrap().upgraded, 2);
    assert!(archive.get_model("bar").unwrap().attributes().contains_key("_volume"));
    assert_measures_and_filters(&archive);
}

#[test]
fn a_users_attribute_takes_precedence_over_the_measure_of_its_name() {
    let (archive, _directory) = create_bar_archive();
    let mut transaction = archive.database().unwrap().write().unwrap();
    transaction
        .update_attributes("cube", |values| drop(values.insert("length".into(), 500.0.into())))
        .unwrap();
    transaction.commit().unwrap();
    assert_eq!(select_keys(&archive, "length > 20"), ["cube"]);
    assert_eq!(select_keys(&archive, "volume > 2000"), ["bar"]);
}

#[test]
fn the_command_shows_attributes_measures_and_the_relation_in_words() {
    let directory = tempfile::tempdir().unwrap();
    let models = directory.path().join("models");
    write_obj(&create_bar(0.5, 2.0), directory.path().join("inches.obj"));
    write_obj(&create_bar(12.7, 50.8), models.join("bar.obj"));
    write_obj(get_part("mug-1"), models.join("mug.obj"));
    Archive::new(directory.path().join("db")).index(&[models], &fast_index_options()).unwrap();
    let table = "file,part,note\nmodels/bar.obj,PN-7,=1<b>\n";
    std::fs::write(directory.path().join("parts.csv"), table).unwrap();
    run_command(&directory, "attributes db parts.csv");

    let search = |options| run_command(&directory, &format!("search db inches.obj -k 1 {options}"));
    let hit = &search("--json").parse_json_lines()[0]["hits"][0];
    assert_eq!(hit["attributes"], json!({"note": "=1<b>", "part": "PN-7"}));
    assert_eq!(hit["dimensions"], json!([50.8, 12.7, 12.7]));
    assert_eq!(hit["description"], "same shape, x25.4: inches?");
    assert!(hit["modified"].as_str().unwrap().ends_with('Z'));
    let text = search("--show part").stdout;
    assert!(text.contains("(inches?)  [part: PN-7, 50.8 x 12.7 x 12.7, volume 8194, 2"), "{text}");
    let csv = search("--show part,note --csv --html page.html").stdout;
    assert!(csv.contains(",length,width,height,volume,modified,part,note\n"), "{csv}");
    assert!(csv.ends_with("Z,PN-7,'=1<b>\n"), "{csv}");
    let page = std::fs::read_to_string(directory.path().join("page.html")).unwrap();
    assert!(page.contains("<span>note: =1&lt;b&gt;</span><span>50.8 x 12.7 x 12.7</span>"));
    assert_eq!(search("--show prat").stdout, "");

    let summary = &run_command(&directory, "inspect inches.obj --json").parse_json_lines()[0];
    assert_eq!([&summary["bounds"][0][2], &summary["bounds"][1][2]], [0.0, 2.0]);
}

#[test]
fn clusters_are_the_families_of_the_generated_parts() {
    let (archive, directory) = build_archive(PARTS.iter().cloned());
    let result = archive.clusters(None).unwrap();
    let get_family = |key: &str| key.split('-').next().unwrap().to_owned();
    let mut families = Vec::new();
    for cluster in &result.clusters {
        let family = get_family(&cluster[0].key);
        assert!(cluster.iter().all(|member| get_family(&member.key) == family), "{result:?}");
        assert!(cluster.windows(2).all(|pair| pair[0].score >= pair[1].score));
        families.push(family);
    }
    families.sort();
    assert_eq!(families, ["bolt", "crank", "elbow", "gear", "mug", "spring"], "{result:?}");
    assert!(result.unclustered.len() <= 2, "{result:?}");

    let clusters = run_command(&directory, "clusters . --json --where key+contains+gear");
    assert_eq!(clusters.parse_json_lines()[0]["members"].as_array().unwrap().len(), 4);
    let one_model = archive.clusters(Some(&Filter::parse("key = mug-1").unwrap())).unwrap();
    assert_eq!((one_model.clusters.len(), one_model.unclustered), (0, vec!["mug-1".to_owned()]));
    let no_models = archive.clusters(Some(&Filter::parse("size < 0").unwrap())).unwrap();
    assert_eq!(no_models, Default::default());
}
