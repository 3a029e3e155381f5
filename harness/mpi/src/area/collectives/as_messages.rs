//! A collective's data sent point to point, which tests the layers below it on the same buffers.

use layerfuzz_rank::script::Script;

use crate::area::transfer::{Calls, Participant};
use crate::calls::Direction;
use crate::model::Content;
use crate::script::{call, communicator, int};

/// Every block is one message. All receives are posted before the sends.
pub fn calls(participant: &mut Participant<'_>) -> Calls {
    let Participant { transfer, exchange, comm, member: me, .. } = *participant;
    let mut start = Script::new();
    for (direction, function) in [(Direction::Recv, "MPI_Irecv"), (Direction::Send, "MPI_Isend")] {
        for peer in comm.peers(me).filter(|_| !transfer.call.has_data()) {
            let message = participant.empty_message(int(comm.mpi_rank(peer)), 0);
            start.push(call(function, message.into_iter().chain([participant.new_request()])));
        }
        let Some(side) = participant.side(direction) else { continue };
        for receiver in 0..comm.size() {
            let received = exchange.side(receiver, Direction::Recv);
            for received in received.iter().flat_map(|side| &side.blocks) {
                let Content::Sent { member: sender, block: index } = received.after else {
                    continue;
                };
                let (block, peer) = match direction {
                    Direction::Recv if receiver == me => (received, sender),
                    Direction::Send if sender == me => (&side.blocks[index], receiver),
                    _ => continue,
                };
                let (peer, tag) = (int(comm.mpi_rank(peer)), int(index));
                let envelope = [peer, tag, communicator(transfer.comm), participant.new_request()];
                start.push(call(
                    function,
                    participant.message(side, block).into_iter().chain(envelope),
                ));
            }
        }
    }
    Calls { start, ..Calls::default() }
}
