//! Attributes and classes from tables, as spreadsheets save them.

use std::fs;

use shapedb::archive::{ClassLabels, Query, RetrievalMetrics};
use shapedb::{Archive, Filter, Search};
use tempfile::TempDir;

use crate::shapes::{PARTS, build_archive, fast_index_options};

/// An archive of three bolts, with a codebook too small for accurate search.
fn build_small_archive() -> (Archive, TempDir) {
    let mut options = fast_index_options();
    options.channels[0].training.units = 100;
    options.channels[0].training.samples = 1000;
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::new(directory.path());
    assert!(archive.index_meshes(PARTS[..3].to_vec(), &options).unwrap().failed.is_empty());
    (archive, directory)
}

#[test]
fn a_table_gives_the_same_attributes_however_it_was_saved() {
    let (archive, directory) = build_small_archive();
    let plain = "file,mass,number\nbolt-1,1.5,0042\nbolt-2,20,0043\nnut,1,0044\n";
    let utf16 = format!("\u{feff}{}", plain.replace(',', "\t"));
    let forms = [
        plain.as_bytes().to_vec(),
        "\u{feff}Parts list;;\r\n\r\nmass;file;number\r\n1,5;bolt-1;0042\r\n20;\"bolt-2\";0043\r\n1;nut;0044\r\n;;\r\n".into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let (table, filter) = (directory.path().join("table.csv"), Filter::parse("mass < 2").ok());
    for form in forms {
        fs::write(&table, "file,mass,number\nbolt-1,,\nbolt-2,,\n").unwrap();
        archive.import_attributes(&table).unwrap();
        fs::write(&table, form).unwrap();
        let report = archive.import_attributes(&table).unwrap();
        assert_eq!((report.models, report.unmatched), (2, vec!["nut".to_owned()]));
        let model = archive.get_model("bolt-1").unwrap();
        assert_eq!(model.attributes()["mass"], 1.5.into());
        assert_eq!(model.attributes()["number"], "0042".into());
        let search = Search { k: 1, filter: filter.clone(), ..Search::default() };
        assert_eq!(archive.search(&Query::stored("bolt-3"), search).unwrap()[0].key, "bolt-1");
    }
    fs::write(&table, "file;mass\nbolt-1;1.234\n").unwrap();
    assert!(archive.import_attributes(&table).unwrap_err().to_string().contains("line 2"));
}

#[test]
fn dates_are_stored_so_that_filters_can_order_them() {
    let (archive, directory) = build_small_archive();
    let table = directory.path().join("table.csv");
    let import = |first, second| {
        fs::write(&table, format!("file;made\nbolt-1;{first}\nbolt-2;{second}\n")).unwrap();
        archive.import_attributes(&table)?;
        Ok::<_, shapedb::Error>(archive.get_model("bolt-1")?.attributes()["made"].to_string())
    };
    for (first, second) in [
        ("01/02/2024", "31/12/2023"),
        ("2/1/2024", "12/31/2023"),
        ("01.02.2024", "03.04.2023"),
        ("2024/2/1", "2023-04-03"),
        ("1 Feb 2024", "June 3, 2023"),
    ] {
        assert_eq!(import(first, second).unwrap(), "2024-02-01");
    }
    assert_eq!(import("1.2.2024", "1.2.3").unwrap(), "1.2.2024");
    assert!(import("01/02/2024", "03/04/2023").unwrap_err().to_string().contains("line 2"));
}

/// Imports `bytes` as an attribute table, and returns the attribute `name` of `bolt-1`.
fn import_attribute(
    (archive, directory): &(Archive, TempDir),
    bytes: impl AsRef<[u8]>,
    name: &str,
) -> Result<String, String> {
    let table = directory.path().join("table.csv");
    fs::write(&table, bytes).unwrap();
    archive.import_attributes(&table).map_err(|error| error.to_string())?;
    Ok(archive.get_model("bolt-1").unwrap().attributes()[name].to_string())
}

#[test]
fn only_valid_dates_and_times_are_converted() {
    let fixture = build_small_archive();
    let import = |cell: &str| {
        let table = format!("file;made\nbolt-1;{cell}\nbolt-2;2023-04-03\nbolt-3;3 May 2023\n");
        let value = import_attribute(&fixture, table, "made").unwrap();
        assert_eq!(
            fixture.0.get_model("bolt-3").unwrap().attributes()["made"],
            "2023-05-03".into()
        );
        value
    };
    for text in [
        "31 February 2024",
        "31 February",
        "29.02.2023",
        "2024/04/31",
        "Mark 1 2020",
        "Decoder 2 2020",
        "1 Marble 2020",
        "March 2020",
        "10 11 2000",
        "1 May 2020 25:00",
        "1 May 2020 note: late",
    ] {
        assert_eq!(import(text), text);
    }
    for (cell, expected) in [
        ("29.02.2024", "2024-02-29"),
        ("05-SEPT-2024", "2024-09-05"),
        ("Thursday, February 1, 2024", "2024-02-01"),
        ("1/31/2024 1:05 PM", "2024-01-31T13:05:00"),
        ("2024-01-31 9:05", "2024-01-31T09:05:00"),
        ("2024-01-31T12:00:00", "2024-01-31T12:00:00"),
        ("2024-01-31T12:00:00Z", "2024-01-31T12:00:00Z"),
        ("2024-02-01 01:00:00+05:30", "2024-01-31T19:30:00Z"),
    ] {
        assert_eq!(import(cell), expected);
    }
    let mixed = "file;made\nbolt-1;31/01/2024\nbolt-2;01/31/2024\nbolt-3;01/02/2024\n";
    assert!(import_attribute(&fixture, mixed, "made").unwrap_err().contains("line 3"));
}

#[test]
fn accounting_negatives_are_numbers_only_among_numbers() {
    let fixture = build_small_archive();
    for (cell, other_cell, expected) in [
        ("(0,75)", "2,5", "-0.75"),
        ("0.75-", "2", "-0.75"),
        ("\u{ff11}\u{ff0e}\u{ff15}", "2", "1.5"),
        ("(1)", "(2)", "(1)"),
    ] {
        let table = format!("file;cost\nbolt-1;{cell}\nbolt-2;{other_cell}\n");
        assert_eq!(import_attribute(&fixture, table, "cost").unwrap(), expected);
    }
}

#[test]
fn quotes_and_encodings_are_read_exactly_or_refused_with_their_line() {
    let fixture = build_small_archive();
    for (table, expected) in [
        ("file,note\nbolt-1,\"a, \"\"b\"\"\nc\"\nbolt-2,d", "a, \"b\"\nc"),
        ("file,note\nbolt-1,12\" pipe\nbolt-2,6\" pipe\n", "12\" pipe"),
        ("file, note\nbolt-1, \"Größe\"\n", "Größe"),
        ("sep=:\r\nfile:note\r\nbolt-1:a,b;c\r\n", "a,b;c"),
        ("Parts, by size\nfile,note\nbolt-1,a;b\n", "a;b"),
        (",file,note\n0,nut,x\n1,bolt-1,y\n", "y"),
    ] {
        assert_eq!(import_attribute(&fixture, table, "note").unwrap(), expected);
    }
    for (table, cause) in [
        (&b"file,note,mass\nbolt-1,\"12 inch,1\nbolt-2,b,2\n"[..], "line 2: the quote"),
        (b"file,note\r\n\r\nbolt-1,a\r\nbolt-2,\"b", "line 4: the quote"),
        (b"file,note\rbolt-1,\"a\rbolt-2,\"b\"\r", "line 2: the quote"),
        (b"file,note,mass\nbolt-1,\"a,\"1\"\n", "line 2: the quote"),
        (b"file,a,b\nbolt-1,\"x\ny\",\"z\nbolt-2,1,2\n", "line 3: the quote"),
        (b"file,note\nbolt-1,\"12 inch\nbolt-2,6\"\n", "line 2: a quote is not closed"),
        (b"file,note\nbolt-1,a\nbolt-2,Gr\xf6\xdfe\n", "line 3: the text is not UTF-8"),
        (b"nut.stl,a\nbolt-1,b\n", "needs a header row"),
        (b"f\0i\0l\0e\0", "save the file as CSV UTF-8"),
    ] {
        let error = import_attribute(&fixture, table, "note").unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fixture.0.get_model("bolt-1").unwrap().attributes()["note"], "y".into());
    }
}

#[test]
fn class_columns_are_selected_by_name() {
    // The names also match the `id` column, and the header `model`.
    let names = ["1.off", "2.off", "3.off", "4.off", "model.off"];
    let parts = [0, 1, 4, 5, 8].map(|index| PARTS[index].1.clone());
    let (archive, directory) = build_archive(names.map(str::to_owned).into_iter().zip(parts));
    let evaluate = |header: &str, template: &str| {
        let rows = [(1, "bolt"), (2, "bolt"), (3, "gear"), (4, "gear")].map(|(number, class)| {
            let row = template.replace("PATH", &format!("{number}.off")).replace("CLASS", class);
            row.replace("OTHER", ["north", "south"][number % 2])
                .replace("ID", &(number % 4 + 1).to_string())
        });
        let file = directory.path().join("classes.csv");
        fs::write(&file, format!("{header}\n{}\n", rows.join("\n"))).unwrap();
        archive.evaluate(&ClassLabels::read(file)?, false)
    };
    let expected = evaluate("", "PATH\tCLASS").unwrap();
    assert!(expected.by_class.keys().eq(["bolt", "gear"]));
    assert_eq!((expected.overall.queries, expected.overall.map), (4, 1.0));
    for (header, template) in [
        ("path,supplier,class", "PATH,OTHER,CLASS"),
        ("Class;File name", "CLASS;PATH"),
        ("id,path,class", "ID,PATH,CLASS"),
        ("Report\n\nmodel,label,class", "PATH,OTHER,CLASS"),
        ("part,category,supplier", "PATH,CLASS,OTHER"),
        ("Datei;Gruppe;", "PATH;CLASS;"),
        ("", "CLASS,PATH"),
    ] {
        assert_eq!(evaluate(header, template).unwrap(), expected, "{header}");
    }
    for (header, template, cause) in [
        ("path,supplier,group", "PATH,OTHER,CLASS", "column 2 (\"supplier\") or column 3"),
        ("path,class,Class", "PATH,OTHER,CLASS", "name exactly one column"),
        ("", "PATH,OTHER,CLASS", "column 2 or column 3"),
        ("path,class\nmodel.off,Bolt", "PATH,CLASS", "lines 2 and 3 spell a class"),
    ] {
        let error = evaluate(header, template).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn index_needs_only_the_gltf_buffers_that_hold_geometry() {
    let (archive, directory) = build_small_archive();
    let positions = [0f32, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0].map(f32::to_le_bytes);
    let document = serde_json::json!({
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": "geometry.bin"}, {"uri": "animation.bin"}],
    });
    let file = directory.path().join("triangle.gltf");
    fs::write(&file, document.to_string()).unwrap();
    let options = shapedb::archive::IndexOptions::default();
    let report = archive.index(&[&file], &options).unwrap();
    assert!(report.failed[0].to_string().contains("geometry.bin"));
    fs::write(directory.path().join("geometry.bin"), positions.as_flattened()).unwrap();
    assert!(archive.index(&[&file], &options).unwrap().failed.is_empty());
    assert_eq!(archive.snapshot().unwrap().len(), 4);
}

#[test]
fn measures_have_their_textbook_values() {
    let measures =
        RetrievalMetrics::from_ranking([true, false, false, true, false, false, false, true], 3);
    assert_eq!(
        [measures.nearest_neighbour, measures.first_tier, measures.second_tier],
        [1.0, 1.0 / 3.0, 2.0 / 3.0]
    );
    assert_eq!(measures.map, (1.0 + 2.0 / 4.0 + 3.0 / 8.0) / 3.0);
    assert_eq!(measures.e_measure, 6.0 / 35.0);
    assert!(
        (measures.dcg - (1.0 + 1.0 / 2.0 + 1.0 / 3.0) / (2.0 + 1.0 / 3f64.log2())).abs() < 1e-12
    );
}

#[test]
fn families_are_retrieved_from_a_cla_file_and_unknown_labels_are_reported() {
    let renamed =
        PARTS[..8].iter().enumerate().map(|(at, part)| (format!("m{at}.off"), part.1.clone()));
    let (archive, directory) = build_archive(renamed);
    let file = directory.path().join("test.cla");
    fs::write(&file, "PSB 1\n3 9\n\nall 0 0\nbolt all 4\n0 1 2 3\ngear all 5\n4\n5\n6\n7\n99\n")
        .unwrap();
    let evaluation = archive.evaluate(&ClassLabels::read(file).unwrap(), false).unwrap();
    assert_eq!(
        (evaluation.overall.queries, evaluation.overall.map, evaluation.by_class.len()),
        (8, 1.0, 2)
    );
    assert_eq!(evaluation.unmatched, ["m99"]);
}

#[test]
fn a_column_that_refers_to_other_models_is_not_the_model_column() {
    let fixture = build_small_archive();
    for rows in ["bolt-1,bolt-2,steel\nbolt-9,bolt-1,brass", "bolt-9,bolt-1,brass"] {
        let table = format!("Part,Replaces,Material\n{rows}\n");
        assert_eq!(import_attribute(&fixture, table, "Material").unwrap(), "steel");
    }
    let table = "Item,Replaces,Material\nbolt-1,bolt-2,steel\nbolt-9,bolt-1,brass\n";
    let error = import_attribute(&fixture, table, "Material").unwrap_err();
    assert!(error.contains("column 1 or column 2"), "{error}");
}

#[test]
fn a_column_with_two_spellings_of_one_number_is_text() {
    let fixture = build_small_archive();
    let table = "file,revision\nbolt-1,1.10\nbolt-2,1.1\n";
    assert_eq!(import_attribute(&fixture, table, "revision").unwrap(), "1.10");
    assert_eq!(fixture.0.get_model("bolt-2").unwrap().attributes()["revision"], "1.1".into());
}
