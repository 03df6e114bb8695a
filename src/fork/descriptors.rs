//! Descriptors that are closed in a forked child, as `O_CLOFORK` does where it exists.
//!
//! An `flock` belongs to the open file description, which a child shares. A child that kept the
//! descriptor would hold its parent's lock after the parent was killed.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::owner::OwnerProcess;

type RegistryGuard = MutexGuard<'static, Vec<RawFd>>;

/// The descriptor of every open [`CloseOnForkFile`]. Locked while one is opened or closed, and
/// during a fork, so a child never inherits one that is not listed.
static REGISTRY: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
static HANDLERS_REGISTERED: AtomicBool = AtomicBool::new(false);
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);

thread_local! {
    static GUARD_DURING_FORK: Cell<Option<RegistryGuard>> = const { Cell::new(None) };
}

/// A file that only the process that opened it keeps open.
#[derive(Debug)]
pub(crate) struct CloseOnForkFile {
    file: ManuallyDrop<File>,
    owner: OwnerProcess,
}

impl CloseOnForkFile {
    pub fn open(open_file: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        register_handlers()?;
        let mut registry = lock_registry();
        let file = open_file()?;
        registry.push(file.as_raw_fd());
        Ok(Self { file: ManuallyDrop::new(file), owner: OwnerProcess::current() })
    }

    /// Fails in a forked child, where the descriptor number may now belong to another file.
    pub fn get_file(&mut self) -> io::Result<&mut File> {
        if self.owner.is_current() {
            Ok(&mut self.file)
        } else {
            Err(io::Error::from_raw_os_error(libc::EBADF))
        }
    }
}

impl Drop for CloseOnForkFile {
    fn drop(&mut self) {
        if self.owner.is_current() {
            let mut registry = lock_registry();
            registry.retain(|&descriptor| descriptor != self.file.as_raw_fd());
            // SAFETY: the file is dropped only here, and is not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Whether this process was forked from one that had already used the library.
pub(super) fn is_forked_child() -> bool {
    // Registration fails only without memory, and the next call tries again.
    let _ = register_handlers();
    IS_FORKED_CHILD.load(Ordering::Relaxed)
}

/// Racing threads may each register the handlers, which are therefore idempotent. A `Once` would
/// deadlock a child that was forked while it was running.
fn register_handlers() -> io::Result<()> {
    if HANDLERS_REGISTERED.load(Ordering::Acquire) {
        return Ok(());
    }
    // SAFETY: the handlers do not unwind, and the child's handler only closes descriptors and
    // releases a mutex that the forking thread holds.
    let error_code = unsafe {
        libc::pthread_atfork(Some(prepare_fork), Some(resume_parent), Some(initialize_child))
    };
    if error_code != 0 {
        return Err(io::Error::from_raw_os_error(error_code));
    }
    HANDLERS_REGISTERED.store(true, Ordering::Release);
    Ok(())
}

fn lock_registry() -> RegistryGuard {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_fork_guard() -> Option<RegistryGuard> {
    GUARD_DURING_FORK.try_with(Cell::take).ok().flatten()
}

extern "C" fn prepare_fork() {
    let guard = take_fork_guard().unwrap_or_else(lock_registry);
    let _ = GUARD_DURING_FORK.try_with(|slot| slot.set(Some(guard)));
}

extern "C" fn resume_parent() {
    drop(take_fork_guard());
}

extern "C" fn initialize_child() {
    IS_FORKED_CHILD.store(true, Ordering::Relaxed);
    if let Some(mut registry) = take_fork_guard() {
        for descriptor in registry.drain(..) {
            // SAFETY: the descriptor is open, and its `CloseOnForkFile` neither uses nor closes it
            // in another process than its owner.
            unsafe { libc::close(descriptor) };
        }
    }
}
