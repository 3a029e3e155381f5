//! How complicated a plan is. Every shrink step lowers this, which is why shrinking ends.

use itertools::Itertools;

macro_rules! complexity {
    ($($(#[$comment:meta])* $field:ident,)*) => {
        /// Compared field by field, so an earlier field outweighs all later ones.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct Complexity {
            $($(#[$comment])* pub $field: u64,)*
        }

        impl std::ops::Add for Complexity {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($field: self.$field.saturating_add(other.$field),)* }
            }
        }
    };
}

complexity! {
    steps,
    ranks,
    settings,
    /// Of the steps that make communicators or complete requests.
    resources,
    upper_library_calls,
    /// A call that is built on others has more.
    calls,
    options,
    datatype_nodes,
    datatype_arguments,
    distinct_counts,
    zero_counts,
    counts,
    other_numbers,
    seeds,
}

/// Numbers from 1 to below `number`, in the order in which shrinking tries them.
///
/// Thresholds are mostly powers of two, so small numbers are followed by each power, its successor,
/// and the number with the same remainder. The last ones halve the distance to `number` each time.
pub fn smaller_numbers(number: u64) -> impl Iterator<Item = u64> + Clone {
    let powers = (3..63).map(|power| 1 << power);
    let near_powers = powers.flat_map(move |power| [power, power + 1, power + number % power]);
    let rising = (1..8).chain(near_powers).take_while(move |smaller| *smaller < number);
    let close = (1..64).map(move |power| number - (number >> power));
    rising.chain(close.filter(move |smaller| *smaller < number)).unique()
}
