//! Work spread over the cores that this process may use.

use std::sync::Mutex;
use std::thread;

/// A stack that is enough for the interpreter at its greatest depth.
pub const STACK_BYTES: usize = 16 << 20;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// `work` for each of `inputs`, in their order.
pub fn map<T: Send, R: Send>(
    inputs: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let inputs = Vec::from_iter(inputs);
    let threads = cores().min(inputs.len()).saturating_sub(1);
    let waiting = Mutex::new(inputs.into_iter().enumerate());
    let drain = || {
        let share = std::iter::from_fn(|| waiting.lock().ok()?.next());
        Vec::from_iter(share.map(|(index, input)| (index, work(input))))
    };
    let mut done = thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
        let threads = Vec::from_iter((0..threads).filter_map(start));
        let mut done = drain();
        for thread in threads {
            done.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
