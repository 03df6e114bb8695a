//! A thread pool for a forked child, which inherits none of its parent's threads.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::owner::OwnerProcess;
use crate::error::Error;

/// Runs `work` so that its rayon calls have worker threads, also in a forked child process.
///
/// A child inherits rayon's global pool without its threads, and would wait for them indefinitely.
/// There `work` runs in a replacement pool; elsewhere it is called directly. [`Database`] and
/// [`Snapshot`] do this themselves. Wrap other parallel calls that a forked child makes.
///
/// [`Database`]: crate::Database
/// [`Snapshot`]: crate::Snapshot
pub fn run_fork_safe<T: Send, E: Send + From<Error>>(
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    if is_forked_child() && rayon::current_thread_index().is_none() {
        get_replacement_pool()?.install(work)
    } else {
        work()
    }
}

fn is_forked_child() -> bool {
    #[cfg(unix)]
    return super::descriptors::is_forked_child();
    #[cfg(not(unix))]
    false
}

/// A pool, and the process in which its threads exist.
struct ReplacementPool {
    owner: OwnerProcess,
    pool: Rc<ThreadPool>,
}

impl Drop for ReplacementPool {
    fn drop(&mut self) {
        if !self.owner.is_current() {
            // Terminating a pool locks mutexes that its missing threads may have held.
            std::mem::forget(self.pool.clone());
        }
    }
}

/// Each calling thread has its own pool, so a call that blocks cannot starve another thread's call.
fn get_replacement_pool() -> Result<Rc<ThreadPool>, Error> {
    thread_local! {
        static CACHED_POOL: RefCell<Option<ReplacementPool>> = const { RefCell::new(None) };
    }
    CACHED_POOL.with_borrow_mut(|cached| {
        if let Some(cached) = cached.as_ref().filter(|cached| cached.owner.is_current()) {
            return Ok(cached.pool.clone());
        }
        let pool = ThreadPoolBuilder::new().build().map_err(std::io::Error::other);
        let pool = Rc::new(pool.map_err(Error::io(Path::new("thread pool")))?);
        *cached = Some(ReplacementPool { owner: OwnerProcess::current(), pool: pool.clone() });
        Ok(pool)
    })
}
