//! Reads segments and postings as `format.md` describes them, with nothing from the library.

use std::collections::BTreeMap;
use std::path::Path;

/// A model's features in channel 0.
#[derive(Debug, Default, PartialEq)]
pub struct Features {
    pub codes: Vec<Vec<u32>>,
    pub histogram: Vec<(u32, u32)>,
    /// For each bit in the postings, the largest count that its level allows.
    pub level_upper_bounds: BTreeMap<u32, u32>,
}

fn read_integer(bytes: &[u8], position: usize, size: usize) -> usize {
    bytes[position..position + size]
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn read_varint(input: &mut &[u8]) -> usize {
    let digits = input.split_off(..=input.iter().position(|&byte| byte < 128).unwrap()).unwrap();
    digits.iter().rev().fold(0, |value, &byte| value << 7 | usize::from(byte & 127))
}

fn read_bytes<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let length = read_varint(input);
    input.split_off(..length).unwrap()
}

fn read_packed(input: &mut &[u8], width: usize, count: usize) -> Vec<u32> {
    let bytes = input.split_off(..(width * count).div_ceil(8)).unwrap();
    let bit = |position: usize| u32::from(bytes[position / 8] >> (position % 8) & 1);
    (0..count)
        .map(|index| (0..width).map(|position| bit(index * width + position) << position).sum())
        .collect()
}

/// The checked data of a data file, and where its table of contents starts.
fn check_data_file(file: &[u8]) -> (Vec<u8>, usize) {
    let (rest, footer) = file.split_at(file.len() - 32);
    let (data, checksums) = rest.split_at(read_integer(footer, 0, 8));
    let check = |bytes, stored| assert_eq!(crc32fast::hash(bytes) as usize, stored);
    assert_eq!(&footer[16..24], b"shapedb1");
    check(checksums, read_integer(footer, 24, 4));
    check(&footer[..28], read_integer(footer, 28, 4));
    data.chunks(4096)
        .enumerate()
        .for_each(|(position, page)| check(page, read_integer(checksums, 4 * position, 4)));
    (data.to_vec(), read_integer(footer, 8, 8))
}

/// The position and count of a list's elements.
fn read_list(archive: &[u8], position: usize) -> (usize, usize) {
    let offset = read_integer(archive, position, 4) as u32 as i32;
    (position.wrapping_add_signed(offset as isize), read_integer(archive, position + 4, 4))
}

fn decode_codes(mut input: &[u8]) -> Vec<Vec<u32>> {
    let [features, shortest, extra_width, width] = [(); 4].map(|()| read_varint(&mut input));
    let extras = read_packed(&mut input, extra_width, features);
    let lengths = extras.iter().map(|&extra| shortest + extra as usize);
    let mut bits = read_packed(&mut input, width, lengths.clone().sum()).into_iter();
    lengths.map(|length| bits.by_ref().take(length).collect()).collect()
}

fn decode_histogram(mut input: &[u8]) -> Vec<(u32, u32)> {
    let [bins, gap_width, count_width] = [(); 3].map(|()| read_varint(&mut input));
    let gaps = read_packed(&mut input, gap_width, bins);
    let mut next = 0;
    let bin = |(gap, count): (u32, u32)| {
        next += gap + 1;
        (next - 1, count + 1)
    };
    gaps.into_iter().zip(read_packed(&mut input, count_width, bins)).map(bin).collect()
}

/// Each row, bit and ceiling in the postings of channel 0's models.
fn decode_postings((data, contents_offset): &(Vec<u8>, usize)) -> Vec<(usize, u32, u32)> {
    let mut entries = Vec::new();
    for header in data[*contents_offset..].chunks(112).filter(|header| header[..8] == [0; 8]) {
        let [first_row, rows] = [8, 12].map(|position| read_integer(header, position, 4));
        let [lists, count, data_offset] =
            [88, 96, 104].map(|position| read_integer(header, position, 8));
        for entry in data[lists..].chunks(12).take(count) {
            let [bit, postings, offset] =
                [0, 4, 8].map(|position| read_integer(entry, position, 4));
            let word = |position: usize| read_integer(data, data_offset + offset + 2 * position, 2);
            let mut add_entry = |row: usize, level: usize| {
                let upper_bound = read_integer(header, 16 + 4 * (level & 15), 4) as u32;
                entries.extend((upper_bound > 0).then_some((
                    first_row + row,
                    bit as u32,
                    upper_bound,
                )));
            };
            if postings == u32::MAX as usize {
                (0..rows).for_each(|row| {
                    add_entry(row, word(row / 128 * 32 + row % 32) >> (row % 128 / 32 * 4))
                });
                continue;
            }
            let mut row = 0;
            for posting in (0..postings).map(word) {
                row += posting >> 4;
                add_entry(row, posting);
            }
        }
    }
    entries
}

/// The live models, as of the newest manifest copy.
pub fn read_models(directory: &Path) -> BTreeMap<String, Features> {
    assert_eq!(std::fs::read(directory.join("format")).unwrap(), b"shapedb 1\n");
    let mut files = BTreeMap::new();
    let mut manifest_copy_file = 0;
    for path in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if let Ok(number) = path.file_stem().unwrap().to_str().unwrap().parse::<usize>() {
            files.insert(number, check_data_file(&std::fs::read(&path).unwrap()));
            manifest_copy_file = if path.extension().unwrap() == "seg" {
                number.max(manifest_copy_file)
            } else {
                manifest_copy_file
            };
        }
    }
    let (data, contents_offset) = &files[&manifest_copy_file];
    let archive = &data[*contents_offset..data.len() - 4];
    assert_eq!(crc32fast::hash(archive) as usize, read_integer(data, data.len() - 4, 4));

    let mut models = BTreeMap::new();
    let (segments, count) = read_list(archive, archive.len() - 48 + 24);
    for entry in (segments..).step_by(56).take(count) {
        let [file, table, length, _, postings_file] =
            [0, 8, 16, 24, 32].map(|position| read_integer(archive, entry + position, 8));
        let (start, size) = read_list(archive, entry + 40);
        let deleted = roaring::RoaringBitmap::deserialize_from(&archive[start..][..size]).unwrap();
        let row = |row| {
            let mut record = &files[&file].0[read_integer(&files[&file].0, table + 16 * row, 8)..];
            let key = String::from_utf8(read_bytes(&mut record).to_vec()).unwrap();
            let mut entry = read_bytes(&mut record);
            let fields = [(); 8].map(|()| read_varint(&mut entry));
            let extent = |position: usize| {
                &files[&fields[position]].0[fields[position + 1]..][..fields[position + 2]]
            };
            let live = !deleted.contains(row as u32);
            live.then(|| {
                (
                    key,
                    Features {
                        histogram: decode_histogram(extent(2)),
                        codes: decode_codes(extent(5)),
                        ..<_>::default()
                    },
                )
            })
        };
        let mut rows: Vec<_> = (0..length / 16 - 1).map(row).collect();
        for (row, bit, upper_bound) in files.get(&postings_file).map_or(Vec::new(), decode_postings)
        {
            rows[row]
                .iter_mut()
                .for_each(|(_, model)| model.level_upper_bounds.extend([(bit, upper_bound)]));
        }
        models.extend(rows.into_iter().flatten());
    }
    models
}
