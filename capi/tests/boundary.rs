//! What a C program cannot cause or check: panics, and the exchange of data with Rust.
#![allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, clippy::unwrap_used)]

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use shapedb::{Database, SparseCodes};
use shapedb_capi::database::shapedb_database_open;
use shapedb_capi::features::shapedb_features;
use shapedb_capi::object::shapedb_free;
use shapedb_capi::snapshot::{shapedb_snapshot_list_keys, shapedb_snapshot_open};
use shapedb_capi::status::shapedb_status::*;
use shapedb_capi::status::{run_call, shapedb_get_error_message};
use shapedb_capi::transaction::*;

fn get_error_message() -> String {
    unsafe { CStr::from_ptr(shapedb_get_error_message()) }.to_str().unwrap().to_owned()
}

#[test]
fn panic_becomes_a_status_with_its_message() {
    assert_eq!(run_call(|| panic!("index {} is out of range", 7)), SHAPEDB_INTERNAL_ERROR);
    assert_eq!(get_error_message(), "internal error: index 7 is out of range");
}

#[test]
fn rust_reads_what_c_stored_and_c_refuses_a_key_with_nul() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path(), 8).unwrap();
    let codes = SparseCodes::from_rows([[1, 5], [2, 3]]).unwrap();
    let mut transaction = database.write().unwrap();
    transaction.put("a\0b", codes.clone()).unwrap();
    transaction.commit().unwrap();

    let path = CString::new(directory.path().to_str().unwrap()).unwrap();
    let mut handle = null_mut();
    let mut transaction = null_mut();
    let mut snapshot = null_mut();
    let mut keys = null_mut();
    unsafe {
        let features = shapedb_features {
            struct_size: size_of::<shapedb_features>(),
            feature_count: 2,
            bits: codes.flat().as_ptr(),
            bits_length: 4,
            ..std::mem::zeroed()
        };
        let statuses = [
            shapedb_database_open(path.as_ptr(), null(), &mut handle),
            shapedb_transaction_begin(handle.as_ref(), &mut transaction),
            shapedb_transaction_put(transaction, c"Träger".as_ptr(), &features, 1, null(), 0),
            shapedb_transaction_commit(transaction),
            shapedb_snapshot_open(handle.as_ref(), &mut snapshot),
        ];
        assert_eq!(statuses, [SHAPEDB_OK; 5]);
        let status = shapedb_snapshot_list_keys(snapshot.as_ref(), None, &mut keys);
        assert_eq!(status, SHAPEDB_UNREPRESENTABLE);
        for object in [handle.cast(), transaction.cast(), snapshot.cast()] {
            shapedb_free(object);
        }
    }
    assert!(keys.is_null() && get_error_message().contains(r#""a\0b""#));
    let stored = database.snapshot().unwrap().get_model("Träger").unwrap();
    assert_eq!(stored.encoded().unwrap().codes(), &codes);
}
