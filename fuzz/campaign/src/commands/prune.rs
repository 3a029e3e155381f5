//! `prune`: shrinks a corpus without losing coverage.

use anyhow::{Result, ensure};
use layerfuzz_triage::{Pruned, Store, corpus_files};

use crate::campaigns::{BOTH, ensure_built_in};
use crate::cli::PruneArgs;
use crate::status::Status;
use crate::terminal::{counted, say};

pub fn prune(args: PruneArgs) -> Result<Status> {
    ensure!(args.folder.is_dir(), "there is no output folder {}", args.folder.display());
    let store = Store::open(&args.folder)?;
    for kind in BOTH {
        if corpus_files(&args.folder, kind)?.is_empty() {
            say(format_args!("{kind}: no corpus"));
            continue;
        }
        if let Err(reason) = ensure_built_in(kind) {
            say(format_args!("{kind}: left as it is, since {reason}"));
            continue;
        }
        let Pruned { before, after } = args.targets.open(kind, 0)?.prune(&store)?;
        say(format_args!("{kind}: kept {after} of {}", counted(before, "case")));
    }
    Ok(Status::Clean)
}
