//! A forked child can read through an inherited handle, and cannot affect its parent's writes.

#![allow(unsafe_code)]

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use shapedb::{Database, Error, Model, OpenOptions, Region};

use crate::files::read_files;
use crate::samples::{BITS, commit_models, dump_snapshot, format_key, generate_query, put_models};

/// A child that deadlocks is terminated after this many seconds.
const CHILD_TIMEOUT_SECONDS: u32 = 60;

struct Child(libc::pid_t);

impl Child {
    fn fork(run_child: impl FnOnce()) -> Self {
        // SAFETY: the child runs only the closure, and exits without returning to the test harness.
        unsafe {
            let process_id = libc::fork();
            assert!(process_id >= 0);
            if process_id == 0 {
                libc::alarm(CHILD_TIMEOUT_SECONDS);
                libc::_exit(catch_unwind(AssertUnwindSafe(run_child)).is_err().into());
            }
            Self(process_id)
        }
    }

    /// Returns the wait status, which is 0 if the closure returned.
    fn wait_for_exit(self) -> i32 {
        let mut status = -1;
        // SAFETY: the pointer is to a live integer.
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, 0) }, self.0);
        status
    }
}

#[test]
fn child_cannot_write_unlock_or_delete_through_an_inherited_transaction() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    let mut transaction = database.write().unwrap();
    put_models(&mut transaction, 0..20).unwrap();
    transaction.put("large", Model::new().with_blob("spilled", vec![7; 3 << 20])).unwrap();
    let expected_files = read_files(directory.path());
    let mut transaction = Some(transaction);

    let dropping_child = Child::fork(|| drop(transaction.take()));
    let writing_child = Child::fork(|| {
        let mut inherited = transaction.take().unwrap();
        assert!(matches!(put_models(&mut inherited, 20..21), Err(Error::Forked { .. })));
        assert!(matches!(inherited.commit(), Err(Error::Forked { .. })));
        assert!(matches!(database.write(), Err(Error::Forked { .. })));
        assert!(matches!(database.compact(), Err(Error::Forked { .. })));
    });
    assert_eq!([dropping_child.wait_for_exit(), writing_child.wait_for_exit()], [0, 0]);

    assert!(read_files(directory.path()) == expected_files);
    let second =
        OpenOptions { lock_timeout: Duration::ZERO, ..OpenOptions::default() }.open(&directory);
    assert!(matches!(second.unwrap().write(), Err(Error::LockTimeout { .. })));
    transaction.unwrap().commit().unwrap();
    let verification = Database::verify(&directory).unwrap();
    assert!(verification.faults.is_empty() && verification.models == 21);
}

#[test]
fn child_reads_in_parallel_while_a_parent_thread_is_reloading() {
    let directory = tempfile::tempdir().unwrap();
    let stale_handle = Database::create(&directory, BITS).unwrap();
    let writer = Database::open(&directory).unwrap();
    commit_models(&writer, 0..40).unwrap();
    // This also starts rayon's global pool, whose threads the child lacks.
    let expected_contents = dump_snapshot(&writer.snapshot().unwrap()).unwrap();
    let catalogue_lock = std::fs::File::open(directory.path().join("catalogue.lock")).unwrap();
    catalogue_lock.lock().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| stale_handle.snapshot().unwrap());
        // Lets that thread begin its reload, in which it waits for the catalogue lock.
        std::thread::sleep(Duration::from_millis(100));
        let child = Child::fork(|| {
            let snapshot = stale_handle.snapshot().unwrap();
            assert!(dump_snapshot(&snapshot).unwrap() == expected_contents);
            assert_eq!(snapshot.search_balls(&generate_query(3), 1).unwrap()[0].key, format_key(3));
            let regions = vec![Region::features([0]); 200];
            assert_eq!(
                snapshot.get_model(&format_key(0)).unwrap().sum_each(&regions).unwrap().len(),
                200
            );
            assert!(Database::verify(&directory).unwrap().faults.is_empty());
        });
        catalogue_lock.unlock().unwrap();
        assert_eq!(child.wait_for_exit(), 0);
    });
}

#[test]
fn child_that_outlives_a_killed_writer_does_not_keep_its_lock() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    let (mut test_socket, mut survivor_socket) = UnixStream::pair().unwrap();
    let writer = Child::fork(move || {
        let _transaction = Database::open(database.path()).unwrap().write().unwrap();
        Child::fork(|| {
            survivor_socket.read_exact(&mut [0]).unwrap();
            survivor_socket.write_all(b"!").unwrap();
        });
        // SAFETY: the signal goes to this child process only.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_eq!(libc::WTERMSIG(writer.wait_for_exit()), libc::SIGKILL);
    let committed = commit_models(&Database::open(&directory).unwrap(), 0..1);
    // The reply shows that the survivor was running during the commit.
    test_socket.write_all(b"?").and_then(|()| test_socket.read_exact(&mut [0])).unwrap();
    committed.unwrap();
}
