//! Every operation of every kind of write is made to fail, and to lose power.

use shapedb::random::Random;
use shapedb::{Channel, Error, OpenOptions, Result};

use crate::disk::MemoryDisk;
use crate::samples::{
    BITS, commit_models, dump_snapshot, format_key, generate_features, put_models, select_test_size,
};

const MAIN: &str = "/main";
const NEW: &str = "/new";

struct Job {
    name: &'static str,
    /// The database that it changes or makes.
    target: &'static str,
    run: fn(&OpenOptions) -> Result<()>,
}

const JOBS: [Job; 8] = [
    Job { name: "create", target: NEW, run: |options| create_database(options, NEW, 0..20) },
    Job {
        name: "commit",
        target: MAIN,
        run: |options| {
            let mut transaction = options.open(MAIN)?.write()?;
            transaction.remove(&format_key(3))?;
            put_models(&mut transaction, 38..60)?;
            transaction.commit()
        },
    },
    Job {
        name: "tier merge",
        target: MAIN,
        run: |options| commit_models(&options.open(MAIN)?, 50..51),
    },
    Job {
        name: "shard merge",
        target: MAIN,
        run: |options| options.open(MAIN)?.merge(&[options.open("/shard")?.snapshot()?]).map(drop),
    },
    Job {
        name: "retrain",
        target: MAIN,
        run: |options| {
            let channel = Channel::new(Channel::DEFAULT, BITS)?.with_codebook("", "new".into());
            let mut transaction = options.open(MAIN)?.write()?;
            transaction.reencode(&[channel], |_| Ok(vec![Some(generate_features(7, 20, BITS))]))?;
            transaction.commit()
        },
    },
    Job { name: "compact", target: MAIN, run: |options| options.open(MAIN)?.compact() },
    Job {
        name: "import",
        target: NEW,
        run: |options| {
            let mut export = Vec::new();
            options.open(MAIN)?.snapshot()?.export(&mut export)?;
            options.import(NEW, &export[..]).map(drop)
        },
    },
    Job { name: "backup", target: NEW, run: |options| options.open(MAIN)?.backup(NEW) },
];

pub fn create_database(
    options: &OpenOptions,
    path: &str,
    seeds: std::ops::Range<u64>,
) -> Result<()> {
    let result = options.create_with(path, |transaction| {
        transaction.add_channel(Channel::new(Channel::DEFAULT, BITS)?)?;
        put_models(transaction, seeds)
    });
    result.map(drop)
}

/// One large segment and three small ones, which one more fills into a tier.
fn prepare_disk() -> MemoryDisk {
    let disk = MemoryDisk::default();
    create_database(&disk.options(), MAIN, 0..40).unwrap();
    create_database(&disk.options(), "/shard", 30..50).unwrap();
    let database = disk.options().open(MAIN).unwrap();
    (40..43).for_each(|seed| commit_models(&database, seed..seed + 1).unwrap());
    disk.copy()
}

/// The contents of a valid database, or none if there is no database.
fn read_verified_contents(disk: &MemoryDisk, path: &str) -> Result<Option<String>> {
    let database = match disk.options().open(path) {
        Err(Error::NoDatabase { .. }) => return Ok(None),
        other => other?,
    };
    let contents = dump_snapshot(&database.snapshot()?)?;
    disk.options().verify(path)?.faults.pop().map_or(Ok(Some(contents)), Err)
}

struct Trial<'a> {
    job: &'a Job,
    initial_disk: MemoryDisk,
    old_contents: Option<String>,
    new_contents: Option<String>,
    operation_count: usize,
}

impl<'a> Trial<'a> {
    fn new(job: &'a Job) -> Self {
        let initial_disk = prepare_disk();
        let clean = prepare_disk();
        (job.run)(&clean.options()).unwrap();
        let operation_count = clean.state().operation_index;
        let [old_contents, new_contents] =
            [&initial_disk, &clean].map(|disk| read_verified_contents(disk, job.target).unwrap());
        assert!(old_contents != new_contents || job.name == "compact");
        Self { job, initial_disk, old_contents, new_contents, operation_count }
    }

    /// The disk after the job, and whether the job reported success.
    fn run(&self, failing_operations: std::ops::Range<usize>) -> (MemoryDisk, bool) {
        let disk = self.initial_disk.copy();
        disk.state().failing_operations = failing_operations;
        let acknowledged = (self.job.run)(&disk.options()).is_ok();
        (disk, acknowledged)
    }

    /// The old or the new state is there, complete, and the next writer needs no repair step.
    fn check(&self, disk: &MemoryDisk, acknowledged: bool) -> Result<(), String> {
        let read_contents =
            || read_verified_contents(disk, self.job.target).map_err(|error| error.to_string());
        let actual = read_contents()?;
        if actual != self.new_contents {
            if acknowledged || actual != self.old_contents {
                return Err("a commit is lost or torn".into());
            }
            (self.job.run)(&disk.options()).map_err(|error| format!("again: {error}"))?;
            if read_contents()? != self.new_contents {
                return Err("the retry gave a different state".into());
            }
        }
        let database = disk.options().open(self.job.target);
        database
            .and_then(|database| commit_models(&database, 90..91))
            .map_err(|error| error.to_string())
    }

    fn simulate_power_loss(&self, rounds: usize) -> Result<(), String> {
        let random = &mut Random::new(1);
        for step in 0..=self.operation_count {
            let (disk, acknowledged) = self.run(step..usize::MAX);
            for probability in [0.0, 1.0].into_iter().chain(std::iter::repeat_n(0.5, rounds)) {
                let checked = self.check(&disk.after_power_loss(probability, random), acknowledged);
                checked.map_err(|error| format!("{} at {step}: {error}", self.job.name))?;
            }
        }
        Ok(())
    }
}

#[test]
fn failed_operation_leaves_the_old_or_the_new_state() {
    for job in &JOBS {
        let trial = Trial::new(job);
        let mut error_count = 0;
        for step in 0..trial.operation_count {
            for end in [step + 1, usize::MAX] {
                let (disk, acknowledged) = trial.run(step..end);
                error_count += usize::from(!acknowledged);
                assert_eq!(trial.check(&disk.copy(), acknowledged), Ok(()), "{} {step}", job.name);
            }
        }
        println!("{}: {} operations, {error_count} errors", job.name, trial.operation_count);
        assert!(error_count > trial.operation_count, "{}", job.name);
    }
}

#[test]
fn power_loss_keeps_every_acknowledged_commit() {
    for job in &JOBS {
        assert_eq!(Trial::new(job).simulate_power_loss(select_test_size(1, 20)), Ok(()));
    }
}

#[test]
fn harness_catches_each_missing_sync() {
    for ignored_sync_suffix in [".seg", ".post", ".blob", "catalogue.redb", MAIN] {
        let trial = Trial::new(&JOBS[1]);
        trial.initial_disk.state().ignored_sync_suffix = Some(ignored_sync_suffix);
        assert!(trial.simulate_power_loss(0).is_err(), "{ignored_sync_suffix}");
    }
}

#[test]
fn handle_works_again_after_a_failed_commit() {
    for step in 0..Trial::new(&JOBS[2]).operation_count {
        let disk = prepare_disk();
        let database = disk.options().open(MAIN).unwrap();
        let operation_count = disk.state().operation_index;
        disk.state().failing_operations = operation_count + step..operation_count + step + 1;
        let first = commit_models(&database, 50..51);
        disk.state().failing_operations = 0..0;
        commit_models(&database, 51..52).unwrap();
        let after = disk.after_power_loss(0.0, &mut Random::new(0));
        let snapshot = after.options().open(MAIN).unwrap().snapshot().unwrap();
        assert!(snapshot.get(&format_key(51)).unwrap().is_some());
        assert!(first.is_err() || snapshot.get(&format_key(50)).unwrap().is_some());
        assert!(after.options().verify(MAIN).unwrap().faults.is_empty());
    }
}
