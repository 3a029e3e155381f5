//! The calls of one read or write: earlier contents, the view, the access, and the checks.

use itertools::chain;
use layerfuzz_rank::script::{Arg, FileId, Instruction, Script};

use crate::area::transfer::{Calls, Participant};
use crate::calls::{Before, Class, Direction, Etype, FilePointer, Form, Pattern, Whence};
use crate::model::{FileLayout, Flag, Transfer, View};
use crate::script::{INDEX, OFFSET, barrier, call, check, constant, file, int, status, text};

/// One member's part in the access.
struct Part<'a, 'p> {
    participant: &'p mut Participant<'a>,
    transfer: &'a Transfer,
    layout: &'a FileLayout,
    view: &'a View,
    pointer: FilePointer,
    handle: Arg,
}

pub fn calls(participant: &mut Participant<'_>) -> Calls {
    let Participant { transfer, exchange, member, .. } = *participant;
    let layout = exchange.file.as_ref().expect("a file access has one");
    let (id, is_used) = participant.file.expect("its file is open");
    let pointer = transfer.call.file_pointer().expect("it is a file access");
    let (view, handle) = (&layout.views[member], Arg::Value(file(transfer.comm)));
    let mut part = Part { participant, transfer, layout, view, pointer, handle };
    let mut calls = Calls { start: part.earlier_contents(is_used), ..Calls::default() };
    calls.start.push(part.set_view());
    calls.start.extend(part.seek());
    part.access(&mut calls);
    if transfer.has(Flag::Status) {
        calls.finish.extend(part.check_pointers());
    }
    if transfer.call.pattern() == Pattern::Write {
        calls.between_checks = part.load(id);
    }
    calls.after_checks.extend(part.barrier());
    calls
}

impl Part<'_, '_> {
    /// The file is the first argument.
    fn call(&self, function: &str, args: impl IntoIterator<Item = Arg>) -> Instruction {
        call(function, chain!([self.handle.clone()], args))
    }

    fn barrier(&self) -> Option<Instruction> {
        barrier(self.participant.comm)
    }

    /// Makes each rank's writes visible to the others.
    fn sync_barrier_sync(&self) -> Script {
        let sync = || self.call("MPI_File_sync", []);
        self.barrier().map_or_else(Vec::new, |barrier| vec![sync(), barrier, sync()])
    }

    /// Turns the image into `external32`, or back.
    fn swap_bytes(&self) -> Option<Instruction> {
        let (image, width) =
            (self.participant.side(Direction::Target)?, self.layout.element.width());
        let swap =
            Instruction::SwapBytes { slot: image.slot, width: width as u8, bytes: image.bytes() };
        (self.transfer.has(Flag::External32) && width > 1).then_some(swap)
    }

    fn earlier_contents(&self, is_used: bool) -> Script {
        let (size, byte) = (Arg::Int(self.layout.bytes_before as i64), || constant("MPI_BYTE"));
        let mut script = Script::new();
        if is_used {
            script.extend(self.sync_barrier_sync());
            let view = [int(0), byte(), byte(), text("native"), constant("MPI_INFO_NULL")];
            script.extend([
                self.call("MPI_File_set_view", view),
                self.call("MPI_File_set_size", [int(0)]),
            ]);
            script.extend(self.sync_barrier_sync());
        }
        match self.transfer.file_access().before {
            _ if self.layout.bytes_before == 0 => return script,
            Before::SetSize => script.push(self.call("MPI_File_set_size", [size])),
            Before::Preallocate => script.push(self.call("MPI_File_preallocate", [size])),
            Before::Empty | Before::Data if self.participant.member == 0 => {
                let image = Arg::Buffer {
                    slot: self.transfer.comm.slot(),
                    offset: self.layout.start as i64,
                };
                let args = [int(0), image, size, byte(), constant("MPI_STATUS_IGNORE")];
                script.extend(chain!(
                    self.swap_bytes(),
                    [self.call("MPI_File_write_at", args)],
                    self.swap_bytes()
                ));
            }
            Before::Empty | Before::Data => {}
        }
        script.extend(self.sync_barrier_sync());
        script
    }

    fn set_view(&mut self) -> Instruction {
        let filetype = self.participant.build(&self.view.filetype);
        let etype = match self.transfer.file_access().etype {
            Etype::Filetype => filetype.clone(),
            Etype::Element | Etype::Byte => self.participant.build(&self.view.etype),
        };
        let name = if self.transfer.has(Flag::External32) { "external32" } else { "native" };
        let displacement = Arg::Int(self.view.displacement as i64);
        self.call(
            "MPI_File_set_view",
            [displacement, etype, filetype, text(name), constant("MPI_INFO_NULL")],
        )
    }

    /// Moves the pointer to where the access starts.
    fn seek(&self) -> Script {
        let (access, is_shared) =
            (self.transfer.file_access(), self.pointer == FilePointer::Shared);
        let function = if is_shared { "MPI_File_seek_shared" } else { "MPI_File_seek" };
        let seek = |offset, whence| self.call(function, [Arg::Int(offset), constant(whence)]);
        let start = self.view.in_etypes(access.skip);
        let end = self.view.in_etypes(self.view.values_within(self.layout.bytes_before));
        let seeks = match access.seek {
            _ if self.pointer == FilePointer::Explicit => Vec::new(),
            Whence::Set if start == 0 => Vec::new(),
            Whence::Set => vec![seek(start, "MPI_SEEK_SET")],
            Whence::Current => vec![seek(start + 2, "MPI_SEEK_SET"), seek(-2, "MPI_SEEK_CUR")],
            // It reads the size, which another rank's write would change.
            Whence::End => {
                chain!([seek(start - end, "MPI_SEEK_END")], self.sync_barrier_sync()).collect()
            }
        };
        // Collective calls need not wait for all ranks.
        let barrier = || self.barrier().filter(|_| is_shared);
        chain!(barrier(), seeks.into_iter().flat_map(|seek| chain!([seek], barrier()))).collect()
    }

    fn access(&mut self, calls: &mut Calls) {
        let Transfer { call: own, form, pieces, .. } = *self.transfer;
        let takes_turns = self.pointer == FilePointer::Shared && own.class() == Class::File;
        let mut waits = Script::new();
        for piece in 0..pieces {
            for turn in 0..if takes_turns { self.participant.comm.size() } else { 1 } {
                if !takes_turns || turn == self.participant.member {
                    let end = self.start_piece(piece, calls);
                    // Only one split call may be under way.
                    let ends_at_once = takes_turns || (form == Form::Split && piece + 1 < pieces);
                    if ends_at_once { &mut calls.start } else { &mut waits }.extend(end);
                }
                calls.start.extend(self.barrier().filter(|_| takes_turns));
            }
        }
        match form {
            Form::Nonblocking if takes_turns || self.transfer.has(Flag::Status) => {
                calls.waits = Some(waits)
            }
            Form::Split => drop(calls.finish.splice(..0, waits)),
            _ => {}
        }
    }

    /// Gives the call that ends it, if it needs one.
    fn start_piece(&mut self, piece: usize, calls: &mut Calls) -> Option<Instruction> {
        let Transfer { call: own, form, .. } = *self.transfer;
        let (_, side) = self.participant.first_side().expect("every rank has a buffer");
        let (block, place) = (&side.blocks[piece], self.view.pieces[piece]);
        let [buffer, count, datatype] = self.participant.message(side, block);
        let result = self.participant.status(piece);
        let offset = Arg::Int(self.view.in_etypes(place.first));
        let args = chain!(
            [self.handle.clone()],
            (self.pointer == FilePointer::Explicit).then_some(offset),
            [buffer.clone(), count, datatype.clone()],
            (form == Form::Blocking).then(|| result.clone()),
        );
        let request = self.participant.post_as(calls, own.function(form), form, args.collect());
        if self.transfer.has(Flag::Status) && !self.participant.exchange.shape(block).is_empty() {
            let args = [Arg::Pointer(status(piece)), datatype, Arg::Pointer(INDEX)];
            calls.finish.push(check(
                "MPI_Get_elements",
                args,
                INDEX,
                [Arg::Int(place.moved as i64)],
            ));
        }
        match request {
            Some(request) => Some(self.participant.wait(request, result)),
            None => (form == Form::Split)
                .then(|| self.call(&(own.function(Form::Blocking) + "_end"), [buffer, result])),
        }
    }

    fn check_pointers(&self) -> Script {
        let ask = |function, args: &[Arg], expected: i64| {
            let args = chain!([self.handle.clone()], args.iter().cloned(), [Arg::Pointer(OFFSET)]);
            check(function, args, OFFSET, [Arg::Int(expected)])
        };
        let end =
            |view: &View| view.pieces.last().map_or(0, |it| view.in_etypes(it.first + it.wanted));
        let first = self.view.pieces[0].first;
        let (offset, byte) = (Arg::Int(self.view.in_etypes(first)), self.view.position(first));
        let mut script = vec![ask("MPI_File_get_byte_offset", &[offset], byte as i64)];
        match self.pointer {
            // The standard has two rules for the pointer after a short read.
            _ if self.layout.is_short() => {}
            FilePointer::Explicit => {}
            FilePointer::Individual => {
                script.push(ask("MPI_File_get_position", &[], end(self.view)))
            }
            FilePointer::Shared => {
                let last = self.layout.views.last().map_or(0, end);
                script.extend(chain!(
                    self.barrier(),
                    [ask("MPI_File_get_position_shared", &[], last)]
                ));
            }
        }
        script.extend(self.sync_barrier_sync());
        script.push(ask("MPI_File_get_size", &[], self.layout.bytes as i64));
        script
    }

    /// Reads what was written past MPI.
    fn load(&self, file: FileId) -> Script {
        let (slot, offset) = (self.transfer.comm.slot(), self.layout.start as i64);
        let load = Instruction::LoadFile { file, slot, offset, bytes: self.layout.bytes };
        let load = (self.participant.member == 0).then_some(load);
        chain!([self.call("MPI_File_sync", [])], self.barrier(), load, self.swap_bytes()).collect()
    }
}
