//! The PCD reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| shapedb_fuzz::check_reader(bytes, "pcd"));
