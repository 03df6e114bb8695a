//! The 3MF reader. Checksums would reject nearly every mutation of an archive, so any other input is
//! taken as documents, separated by NULs, and wrapped in an archive first.

#![no_main]

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const PART_NAMES: [&str; 4] =
    ["3D/3dmodel.model", "Metadata/model_settings.config", "3D/Objects/a.model", "_rels/.rels"];

fn build_package(documents: &[u8]) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, document) in PART_NAMES.iter().zip(documents.split(|&byte| byte == 0)) {
        archive.start_file(*name, options)?;
        archive.write_all(document)?;
    }
    Ok(archive.finish()?.into_inner())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"PK") {
        shapedb_fuzz::check_reader(bytes, "3mf");
    } else {
        shapedb_fuzz::check_reader(
            &build_package(bytes).expect("writing to memory succeeds"),
            "3mf",
        );
    }
});
