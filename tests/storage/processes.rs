//! Real processes on real files. A child is this test program, running one ignored test.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use shapedb::random::Random;
use shapedb::{Database, Error, OpenOptions, Snapshot};

use crate::samples::{
    BITS, format_key, generate_features, generate_query, put_models, select_test_size,
};

const CHILD_DATABASE: &str = "SHAPEDB_TEST_DATABASE";
/// Each commit adds a model and removes the one this many before it.
const WINDOW: u64 = 40;

fn configure_child<'a>(command: &'a mut Command, test: &str, database: &Path) -> &'a mut Command {
    command.args(["--exact", test, "--ignored", "--nocapture"]).env(CHILD_DATABASE, database)
}

/// The number of commits that a version shows, after checking that the version is complete.
fn count_commits(snapshot: &Snapshot) -> u64 {
    let count =
        snapshot.properties().get("commits").and_then(|value| value.as_number()).unwrap_or(0.0);
    let live = (count as u64).saturating_sub(WINDOW)..count as u64;
    assert_eq!(snapshot.keys().unwrap(), live.clone().map(format_key).collect::<Vec<_>>());
    for seed in live.clone().step_by(13) {
        assert_eq!(snapshot.search(&generate_query(seed), 1).unwrap()[0].key, format_key(seed));
    }
    live.end
}

#[test]
#[ignore = "a child of the test below"]
fn endless_writer() {
    let Some(path) = std::env::var_os(CHILD_DATABASE) else { return };
    let database = Database::open(path).unwrap();
    for seed in count_commits(&database.snapshot().unwrap()).. {
        let mut transaction = database.write().unwrap();
        put_models(&mut transaction, seed..seed + 1).unwrap();
        transaction.remove(&format_key(seed.wrapping_sub(WINDOW))).unwrap();
        let count = [("commits".to_owned(), (seed as f64 + 1.0).into())];
        transaction.update_properties(|properties| properties.extend(count)).unwrap();
        transaction.commit().unwrap();
        println!("acknowledged {}", seed + 1);
        if seed % 50 == 0 {
            database.compact().unwrap();
        }
    }
}

#[test]
fn killing_the_writer_loses_nothing_and_fails_no_reader() {
    let directory = tempfile::tempdir().unwrap();
    let stop = AtomicBool::new(false);
    let database = Database::create(&directory, BITS).unwrap();
    let read = |get_handle: &(dyn Fn() -> Database + Sync)| {
        let mut previous_count = 0;
        while !stop.load(Ordering::Relaxed) {
            let handle = get_handle();
            let commit_count = count_commits(&handle.snapshot().unwrap());
            assert!(commit_count >= std::mem::replace(&mut previous_count, commit_count));
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let kill = || {
        let mut random = Random::new(5);
        let mut acknowledged = 0;
        for _ in 0..select_test_size(40, 1000) {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let command =
                configure_child(&mut command, "processes::endless_writer", directory.path());
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
            let mut counts =
                lines.filter_map(|line| line.split_once("acknowledged ")?.1.parse().ok());
            // Half of the kills come after a commit, however slow the machine is.
            if random.next_below(2) == 0 {
                acknowledged = counts.next().unwrap();
            }
            std::thread::sleep(Duration::from_micros(random.next_below(20_000) as u64));
            assert!(child.try_wait().unwrap().is_none(), "the writer failed");
            child.kill().and_then(|()| child.wait()).unwrap();
            acknowledged = counts.last().unwrap_or(acknowledged);
            assert!(
                count_commits(&Database::open(&directory).unwrap().snapshot().unwrap())
                    >= acknowledged
            );
            assert!(Database::verify(&directory).unwrap().faults.is_empty());
        }
        println!("{acknowledged} commits acknowledged");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| read(&|| Database::open(&directory).unwrap()));
        scope.spawn(|| read(&|| database.clone()));
        let result = scope.spawn(kill).join();
        stop.store(true, Ordering::Relaxed);
        result.unwrap();
    });
}

#[test]
fn second_writer_waits_or_is_told_that_the_database_is_busy() {
    let directory = tempfile::tempdir().unwrap();
    let mut first = Database::create(&directory, BITS).unwrap().write().unwrap();
    put_models(&mut first, 0..1).unwrap();
    let open = |lock_timeout| {
        OpenOptions { lock_timeout, ..OpenOptions::default() }.open(&directory).unwrap()
    };
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| open(Duration::from_secs(60)).write().unwrap().base_snapshot().len());
        // A lower limit on the wait holds however slow the machine is.
        let timeout = Duration::from_millis(200);
        let timing_out = open(timeout);
        let start_time = Instant::now();
        assert!(matches!(timing_out.write(), Err(Error::LockTimeout { .. })));
        assert!(start_time.elapsed() >= timeout && !waiting.is_finished());
        first.commit().unwrap();
        assert_eq!(waiting.join().unwrap(), 1, "the second writer starts from the first's commit");
    });
}

fn get_memory_limit() -> usize {
    select_test_size(64, 256) << 20
}

#[test]
#[ignore = "a child of the test below"]
fn huge_transaction() {
    let Some(path) = std::env::var_os(CHILD_DATABASE) else { return };
    assert!(
        Vec::<u8>::new().try_reserve(get_memory_limit()).is_err(),
        "the memory limit is not enforced"
    );
    let mut transaction = Database::create(path, 8000).unwrap().write().unwrap();
    let models: Vec<_> = (0..8).map(|seed| generate_features(seed, 3000, 8000)).collect();
    // The anchors alone take this much.
    for seed in 0..=10 * get_memory_limit() / (3000 * 24) {
        transaction.put(&format_key(seed as u64), models[seed % 8].clone()).unwrap();
    }
    transaction.commit().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn transaction_ten_times_larger_than_memory_commits() {
    let directory = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -d {}; exec \"$0\" \"$@\"", get_memory_limit() >> 10)]);
    shell.arg(std::env::current_exe().unwrap()).env("RAYON_NUM_THREADS", "2");
    let output =
        configure_child(&mut shell, "processes::huge_transaction", directory.path()).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    let info = Database::open(&directory).unwrap().snapshot().unwrap().compute_stats().unwrap();
    assert!(info.bytes.total > 10 * get_memory_limit() as u64);
}
