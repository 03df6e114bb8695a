//! The E57 reader. Checksums would reject nearly every mutation, so they are computed again first.

#![no_main]

const PAGE_SIZE: usize = 1024;
/// The reflected polynomial of CRC-32C.
const CRC_POLYNOMIAL: u32 = 0x82f6_3b78;

fn compute_checksum(bytes: &[u8]) -> u32 {
    let shift_bit = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * CRC_POLYNOMIAL);
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift_bit))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    bytes.resize(bytes.len().next_multiple_of(PAGE_SIZE), 0);
    for page in bytes.as_chunks_mut::<PAGE_SIZE>().0 {
        let (content, checksum) = page.split_at_mut(PAGE_SIZE - size_of::<u32>());
        checksum.copy_from_slice(&compute_checksum(content).to_be_bytes());
    }
    shapedb_fuzz::check_reader(&bytes, "e57");
});
