//! Keeps the boards of ranks on other hosts in step with the driver's.
//!
//! A rank sends its status, and gets back how far every rank is. The driver's board is then a
//! single order of events: a rank that tells of a barrier before it enters is seen by all that
//! leave it. No clock is involved.

use std::io::{self, Read, Write};

use crate::board::{MAX_RANKS, RankStatus, Word};

/// The words of other ranks that a rank acts on.
fn shared(status: &RankStatus) -> [&Word; 3] {
    // `failed` is read after `finished`, so a rank that sees the end of a case sees its failure.
    [&status.entered, &status.finished, &status.failed]
}

/// The rank's side. It does not allocate.
pub fn exchange(
    stream: &mut (impl Read + Write),
    rank: usize,
    statuses: &[RankStatus],
) -> io::Result<()> {
    let mut sent = [(rank as u64).to_le_bytes(); 1 + RankStatus::WORDS];
    sent[1..].copy_from_slice(&statuses[rank].words().map(|word| word.get().to_le_bytes()));
    stream.write_all(sent.as_flattened())?;
    let received = &mut [[[0; 8]; 3]; MAX_RANKS][..statuses.len()];
    stream.read_exact(received.as_flattened_mut().as_flattened_mut())?;
    for (_, (status, values)) in
        statuses.iter().zip(received).enumerate().filter(|(at, _)| *at != rank)
    {
        for (word, value) in shared(status).into_iter().zip(values) {
            word.set(u64::from_le_bytes(*value));
        }
    }
    Ok(())
}

/// The driver's side, which ends with an error when the rank does.
pub fn serve(mut stream: impl Read + Write, statuses: &[RankStatus]) -> io::Result<()> {
    loop {
        let mut received = [[0; 8]; 1 + RankStatus::WORDS];
        stream.read_exact(received.as_flattened_mut())?;
        let [rank, values @ ..] = received.map(u64::from_le_bytes);
        let status = statuses.get(rank as usize).ok_or(io::ErrorKind::InvalidData)?;
        status.words().into_iter().zip(values).for_each(|(word, value)| word.set(value));
        let words = statuses.iter().flat_map(shared).flat_map(|word| word.get().to_le_bytes());
        stream.write_all(&Vec::from_iter(words))?;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::board::Board;

    #[test]
    fn what_one_rank_has_told_the_next_one_learns() {
        let [driver, first, second] = [(); 3].map(|()| Board::private().unwrap());
        first.statuses()[0].entered.set(7);
        first.statuses()[0].signal.set(11);
        std::thread::scope(|scope| {
            for (rank, board) in [&first, &second].into_iter().enumerate() {
                let (mut near, far) = UnixStream::pair().unwrap();
                scope.spawn(|| serve(far, &driver.statuses()[..2]));
                exchange(&mut near, rank, &board.statuses()[..2]).unwrap();
            }
        });
        assert_eq!(
            (second.statuses()[0].entered.get(), driver.statuses()[0].signal.get()),
            (7, 11)
        );
    }
}
