//! Datatypes, as the constructors that build them.

use strum::{Display, EnumIter, EnumString};

use crate::calls::Primitive;

#[derive(Clone, Debug, PartialEq)]
pub enum Datatype {
    Primitive(Primitive),
    Dup(Box<Datatype>),
    Contiguous {
        count: i64,
        of: Box<Datatype>,
    },
    Vector {
        count: i64,
        length: i64,
        stride: i64,
        in_bytes: bool,
        of: Box<Datatype>,
    },
    /// Each block is a length and a displacement.
    Indexed {
        blocks: Vec<(i64, i64)>,
        indexing: Indexing,
        of: Box<Datatype>,
    },
    Struct(Vec<(i64, i64, Datatype)>),
    /// Each dimension is a size, a subsize and a start.
    Subarray {
        dims: Vec<[i64; 3]>,
        fortran: bool,
        of: Box<Datatype>,
    },
    Resized {
        lower: i64,
        extent: i64,
        of: Box<Datatype>,
    },
    /// A column-major matrix.
    Matrix {
        rows: i64,
        columns: i64,
        leading: i64,
        part: MatrixPart,
        of: Primitive,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Indexing {
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
}

impl Indexing {
    pub fn in_bytes(self) -> bool {
        matches!(self, Self::Hindexed | Self::HindexedBlock)
    }

    pub fn has_one_length(self) -> bool {
        matches!(self, Self::IndexedBlock | Self::HindexedBlock)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum MatrixPart {
    General,
    Upper,
    Lower,
    /// Without the diagonal.
    StrictUpper,
    StrictLower,
}

/// The word that starts a derived datatype in a plan.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum TypeConstructor {
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Resized,
    Matrix,
}

impl MatrixPart {
    pub fn is_upper(self) -> bool {
        matches!(self, Self::Upper | Self::StrictUpper)
    }

    pub fn is_strict(self) -> bool {
        matches!(self, Self::StrictUpper | Self::StrictLower)
    }
}

impl Datatype {
    pub const INT: Self = Self::Primitive(Primitive::INT);

    pub fn contiguous(self, count: i64) -> Self {
        Self::Contiguous { count, of: Box::new(self) }
    }

    pub fn resized(self, lower: i64, extent: i64) -> Self {
        Self::Resized { lower, extent, of: Box::new(self) }
    }

    pub fn primitive(&self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(*primitive),
            _ => None,
        }
    }

    /// `None` for a predefined type.
    pub fn constructor(&self) -> Option<TypeConstructor> {
        Some(match self {
            Self::Primitive(_) => return None,
            Self::Dup(_) => TypeConstructor::Dup,
            Self::Contiguous { .. } => TypeConstructor::Contiguous,
            Self::Vector { in_bytes: false, .. } => TypeConstructor::Vector,
            Self::Vector { in_bytes: true, .. } => TypeConstructor::Hvector,
            Self::Indexed { indexing, .. } => match indexing {
                Indexing::Indexed => TypeConstructor::Indexed,
                Indexing::Hindexed => TypeConstructor::Hindexed,
                Indexing::IndexedBlock => TypeConstructor::IndexedBlock,
                Indexing::HindexedBlock => TypeConstructor::HindexedBlock,
            },
            Self::Struct(_) => TypeConstructor::Struct,
            Self::Subarray { .. } => TypeConstructor::Subarray,
            Self::Resized { .. } => TypeConstructor::Resized,
            Self::Matrix { .. } => TypeConstructor::Matrix,
        })
    }

    /// The word that starts it in a plan.
    pub fn name(&self) -> String {
        let predefined = self.primitive().map(|primitive| primitive.name().to_owned());
        predefined.or(self.constructor().map(|it| it.to_string())).unwrap_or_default()
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Primitive(_) | Self::Matrix { .. } => Vec::new(),
            Self::Struct(fields) => fields.iter().map(|field| &field.2).collect(),
            Self::Dup(of)
            | Self::Contiguous { of, .. }
            | Self::Vector { of, .. }
            | Self::Indexed { of, .. }
            | Self::Subarray { of, .. }
            | Self::Resized { of, .. } => vec![of],
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Primitive(_) | Self::Matrix { .. } => Vec::new(),
            Self::Struct(fields) => fields.iter_mut().map(|field| &mut field.2).collect(),
            Self::Dup(of)
            | Self::Contiguous { of, .. }
            | Self::Vector { of, .. }
            | Self::Indexed { of, .. }
            | Self::Subarray { of, .. }
            | Self::Resized { of, .. } => vec![of],
        }
    }

    /// This datatype and all that it is built from.
    pub fn nodes(&self) -> Vec<&Self> {
        let below = self.children().into_iter().flat_map(Self::nodes);
        std::iter::once(self).chain(below).collect()
    }

    /// The same constructors around another datatype, in place of each predefined one.
    pub fn built_of(&self, leaf: &Self) -> Self {
        if self.primitive().is_some() {
            return leaf.clone();
        }
        let mut built = self.clone();
        built.children_mut().into_iter().for_each(|child| *child = child.built_of(leaf));
        built
    }

    /// A matrix as the MPI datatype that selects the same entries. `None` for other datatypes.
    pub fn expand_matrix(&self) -> Option<Self> {
        let &Self::Matrix { rows, columns, leading, part, of } = self else { return None };
        let of = Box::new(Self::Primitive(of));
        if part == MatrixPart::General {
            let (count, length, stride) = (columns, rows, leading);
            return Some(Self::Vector { count, length, stride, in_bytes: false, of });
        }
        // A trapezoid's diagonal ends in the corner that leaves the rectangular part whole.
        let diagonal = i64::from(!part.is_strict());
        let block = |column: i64| {
            let (first, end) = if part.is_upper() {
                (0, column + (rows - columns).max(0) + diagonal)
            } else {
                (column - (columns - rows).max(0) + 1 - diagonal, rows)
            };
            let (first, end) = (first.clamp(0, rows), end.min(rows));
            (end - first, column * leading + first)
        };
        let blocks = (0..columns).map(block).collect();
        Some(Self::Indexed { blocks, indexing: Indexing::Indexed, of })
    }
}
