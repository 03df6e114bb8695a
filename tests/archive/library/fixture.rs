//! A temporary library of small model files, and its archive.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use shapedb::archive::{IndexOptions, IndexReport, key_to_path};
use shapedb::describe::Recipe;
use shapedb::{Archive, Attributes, Region};
use tempfile::TempDir;

use crate::shapes::{PARTS, fast_index_options};

/// An archive whose channel has few features and no part index, so that encoding is quick.
static CODEBOOK: LazyLock<(Archive, TempDir)> = LazyLock::new(|| {
    let mut options = fast_index_options();
    let channel = &mut options.channels[0];
    channel.has_part_index = false;
    channel.training.units = 200;
    channel.training.samples = 2000;
    if let Some(Recipe::Pod(pod)) = &mut channel.recipe {
        pod.balls.feature_count = 50;
        pod.balls.sample_count = 2000;
    }
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::new(directory.path());
    archive.index_meshes(PARTS[..1].to_vec(), &options).unwrap();
    (archive, directory)
});

pub struct Library {
    directory: TempDir,
    pub archive: Archive,
}

/// Returns a tetrahedron as an OBJ file. Every `shape` gives a file of the same size.
pub fn format_obj(shape: u32) -> String {
    let height = 100 + 7 * shape;
    format!("v 0 0 0\nv 90 0 0\nv 0 50 0\nv 0 0 {height}\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n")
}

pub fn get_default_options() -> IndexOptions {
    IndexOptions { codebook: CODEBOOK.0.snapshot().ok(), ..IndexOptions::default() }
}

impl Library {
    pub fn new_empty() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let archive = Archive::new(directory.path().join("db"));
        Self { directory, archive }
    }

    /// Writes and indexes `files`: a path below `lib`, a shape, and a material or "".
    pub fn new(files: &[(&str, u32, &str)]) -> Self {
        let library = Self::new_empty();
        files.iter().for_each(|&(name, shape, _)| library.write(name, shape));
        library.index(&["lib"]);
        for &(name, _, material) in files.iter().filter(|file| !file.2.is_empty()) {
            library.set_material(name, material);
        }
        library
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Returns the path of `name`, after creating its directory.
    pub fn prepare_path(&self, name: &str) -> PathBuf {
        let path = self.get_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Writes in place, so that an existing file keeps its inode.
    pub fn write(&self, name: &str, shape: u32) {
        fs::write(self.prepare_path(name), format_obj(shape)).unwrap();
    }

    pub fn rename(&self, old_name: &str, new_name: &str) {
        fs::rename(self.get_path(old_name), self.prepare_path(new_name)).unwrap();
    }

    pub fn copy(&self, old_name: &str, new_name: &str) {
        fs::copy(self.get_path(old_name), self.prepare_path(new_name)).unwrap();
    }

    /// Moves a file as between two file systems, so that it gets another inode.
    pub fn move_by_copying(&self, old_name: &str, new_name: &str) {
        self.copy(old_name, new_name);
        self.delete(old_name);
    }

    pub fn delete(&self, name: &str) {
        let path = self.get_path(name);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
    }

    /// Returns whether the file system records birth times, without which inodes identify nothing.
    pub fn has_birth_times(&self) -> bool {
        self.directory.path().metadata().unwrap().created().is_ok()
    }

    pub fn index(&self, names: &[&str]) -> IndexReport {
        self.index_with(names, &get_default_options())
    }

    pub fn prune(&self, names: &[&str]) -> IndexReport {
        self.index_with(names, &IndexOptions { prune: true, ..get_default_options() })
    }

    pub fn index_with(&self, names: &[&str], options: &IndexOptions) -> IndexReport {
        // A file that changed within the last 20 ms gets no stamp.
        std::thread::sleep(Duration::from_millis(25));
        let paths: Vec<_> = names.iter().map(|name| self.get_path(name)).collect();
        self.archive.index(&paths, options).unwrap()
    }

    /// Sets the attribute `material`, and adds a region of that name.
    pub fn set_material(&self, name: &str, material: &str) {
        let region = Region::ball([0.0; 3], 60.0).unwrap();
        self.archive.put_region(self.get_path(name), material, &region).unwrap();
        self.edit_attributes(name, |all| drop(all.insert("material".into(), material.into())));
    }

    pub fn edit_attributes(&self, name: &str, edit: impl FnOnce(&mut Attributes)) {
        let model = self.archive.get_model(self.get_path(name)).unwrap();
        let mut transaction = self.archive.database().unwrap().write().unwrap();
        transaction.update_attributes(model.key(), edit).unwrap();
        transaction.commit().unwrap();
    }

    /// Stores models of the files at or below `alias`, without looking for links or moves.
    pub fn add_duplicate_model(&self, alias: &str) {
        let scratch = tempfile::tempdir().unwrap();
        let shard = Archive::new(scratch.path());
        shard.index(&[self.get_path(alias)], &get_default_options()).unwrap();
        self.archive.database().unwrap().merge(&[shard.snapshot().unwrap()]).unwrap();
    }

    /// Removes the attributes that the first release did not record.
    pub fn downgrade(&self) {
        let mut transaction = self.archive.database().unwrap().write().unwrap();
        let snapshot = transaction.base_snapshot().clone();
        let names = ["_inode", "_birth_time", "_has_hard_links", "_reader_version"];
        for key in snapshot.keys().unwrap() {
            let downgrade = |attributes: &mut Attributes| {
                attributes.retain(|name, _| !names.contains(&&**name))
            };
            transaction.update_attributes(key, downgrade).unwrap();
        }
        transaction.commit().unwrap();
    }

    /// Asserts that the archive holds exactly these paths, with these materials and their regions.
    #[track_caller]
    pub fn assert_models(&self, expected: &[(&str, &str)]) {
        let mut actual = BTreeMap::new();
        for model in self.archive.snapshot().unwrap().models().map(Result::unwrap) {
            let material = model.attributes().get("material").map(ToString::to_string);
            let regions = model.read_regions().unwrap().into_iter().filter(|region| !region.stale);
            let region_names: Vec<_> = regions.map(|region| region.name).collect();
            assert_eq!(region_names, Vec::from_iter(material.clone()), "{}", model.key());
            assert_eq!(model.attributes()["path"], model.key().into());
            let path = key_to_path(model.key());
            let name = path.strip_prefix(self.directory.path()).unwrap().display().to_string();
            actual.insert(name, material.unwrap_or_default());
        }
        let expected = expected.iter().map(|&(name, material)| (name.into(), material.into()));
        assert_eq!(actual, expected.collect());
    }
}

/// Returns the counts of added, updated, unchanged, moved and removed models.
pub fn get_counts(report: &IndexReport) -> [usize; 5] {
    [report.added, report.updated, report.unchanged, report.moved, report.removed]
}
