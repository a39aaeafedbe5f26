//! A layout as data, and the way from its bytes to a [`Term`] and back.

use super::Term;
use borsh::{BorshDeserialize, BorshSerialize};

/// Labels and shapes. A label may be empty.
pub type Fields = &'static [(&'static str, Shape)];

#[derive(Clone, Copy)]
pub enum Shape {
    /// An unsigned number of this many bytes.
    Number(usize),
    Signed,
    Bool,
    Array(usize, &'static Shape),
    List(&'static Shape),
    Option(&'static Shape),
    Fields(Fields),
    /// Each one's name, its tag unless that is its position, and its fields.
    Variants(&'static [(&'static str, &'static [u8], Fields)]),
}

pub trait Shaped: BorshSerialize + BorshDeserialize {
    const SHAPE: Shape;

    fn term(&self) -> Term {
        let bytes = crate::harness::encode(self);
        Self::SHAPE.read(&mut bytes.as_slice()).expect("a value has its own shape")
    }

    fn from_term(term: &Term) -> Result<Self, String> {
        let mut bytes = Vec::new();
        Self::SHAPE.write(term, &mut bytes)?;
        Ok(borsh::from_slice(&bytes).expect("what has a type's shape decodes"))
    }
}

/// Declares structures and variants, each with its encoding and its [`Shape`].
macro_rules! layouts {
    () => {};
    ($(#[$meta:meta])* pub struct $name:ident { $(pub $field:ident: $type:ty),* $(,)? }
     $($rest:tt)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
        $(#[$meta])*
        pub struct $name { $(pub $field: $type),* }

        impl $crate::notation::Shaped for $name {
            const SHAPE: $crate::notation::Shape = $crate::notation::Shape::Fields(&[
                $((stringify!($field), <$type as $crate::notation::Shaped>::SHAPE)),*
            ]);
        }
        layouts! { $($rest)* }
    };
    ($(#[$meta:meta])* pub enum $name:ident {
        $($variant:ident $(($($unnamed:ty),*))? $({ $($field:ident: $type:ty),* })?
          $(= $tag:literal)?),* $(,)?
     } $($rest:tt)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
        $(#[$meta])*
        pub enum $name { $($variant $(($($unnamed),*))? $({ $($field: $type),* })? $(= $tag)?),* }

        impl $crate::notation::Shaped for $name {
            const SHAPE: $crate::notation::Shape = $crate::notation::Shape::Variants(&[$((
                stringify!($variant),
                &[$($tag)?],
                &[
                    $($(("", <$unnamed as $crate::notation::Shaped>::SHAPE)),*)?
                    $($((stringify!($field), <$type as $crate::notation::Shaped>::SHAPE)),*)?
                ],
            )),*]);
        }
        layouts! { $($rest)* }
    };
}
pub(crate) use layouts;

macro_rules! shapes {
    ($([$($parameter:ident)*] $type:ty => $shape:expr;)*) => {
        $(impl<$($parameter: Shaped),*> Shaped for $type { const SHAPE: Shape = $shape; })*
    };
}

shapes! {
    [] u8 => Shape::Number(1);
    [] u16 => Shape::Number(2);
    [] u32 => Shape::Number(4);
    [] u64 => Shape::Number(8);
    [] i64 => Shape::Signed;
    [] bool => Shape::Bool;
    [T] Vec<T> => Shape::List(&T::SHAPE);
    [T] Option<T> => Shape::Option(&T::SHAPE);
    [A B] (A, B) => Shape::Fields(&[("", A::SHAPE), ("", B::SHAPE)]);
    [A B C] (A, B, C) => Shape::Fields(&[("", A::SHAPE), ("", B::SHAPE), ("", C::SHAPE)]);
}

impl<T: Shaped + Clone> Shaped for Box<T> {
    const SHAPE: Shape = T::SHAPE;
}

impl<T: Shaped, const N: usize> Shaped for [T; N] {
    const SHAPE: Shape = Shape::Array(N, &T::SHAPE);
}

impl Shape {
    /// Takes one value off the front of `bytes`.
    pub fn read(self, bytes: &mut &[u8]) -> Option<Term> {
        Some(match self {
            Self::Number(width) => {
                let digits = bytes.split_off(..width)?.iter().rev();
                Term::Number(digits.fold(0, |number, byte| number << 8 | i128::from(*byte)))
            }
            Self::Signed => Term::Number(i64::deserialize(bytes).ok()?.into()),
            Self::Bool => Term::word(if bool::deserialize(bytes).ok()? { "true" } else { "false" }),
            Self::Array(length, Self::Number(1)) => Term::Bytes(bytes.split_off(..length)?.into()),
            Self::Array(length, item) => {
                Term::List((0..length).map(|_| item.read(bytes)).collect::<Option<_>>()?)
            }
            Self::List(item) => {
                Self::Array(u32::deserialize(bytes).ok()? as _, item).read(bytes)?
            }
            Self::Option(inner) if bool::deserialize(bytes).ok()? => inner.read(bytes)?,
            Self::Option(_) => Term::word("none"),
            Self::Fields(fields) => read_fields("", fields, bytes)?,
            Self::Variants(variants) => {
                let found = u8::deserialize(bytes).ok()?;
                let mut variants = (0..).zip(variants);
                let (_, (name, _, fields)) =
                    variants.find(|(at, (_, tag, _))| *tag.first().unwrap_or(at) == found)?;
                read_fields(name, fields, bytes)?
            }
        })
    }

    /// Bytes that are too few for an array are padded with zeros, so a digest can be a letter.
    pub fn write(self, term: &Term, out: &mut Vec<u8>) -> Result<(), String> {
        let misfit = || format!("{term} is not {}", self.described());
        match (self, term) {
            (Self::Number(width), Term::Number(number)) if number >> (8 * width) == 0 => {
                out.extend(&number.to_le_bytes()[..width]);
            }
            (Self::Signed, Term::Number(number)) => {
                out.extend(i64::try_from(*number).map_err(|_| misfit())?.to_le_bytes());
            }
            (Self::Bool, _) if term.is("true") || term.is("false") => {
                out.push(term.is("true").into());
            }
            (Self::Array(length, Self::Number(1)), Term::Bytes(bytes)) if bytes.len() <= length => {
                out.extend(bytes);
                out.resize(out.len() + length - bytes.len(), 0);
            }
            (Self::Array(length, item), Term::List(items)) if items.len() == length => {
                items.iter().try_for_each(|term| item.write(term, out))?;
            }
            (Self::List(item), Term::Bytes(_) | Term::List(_)) => {
                out.extend((term.length() as u32).to_le_bytes());
                Self::Array(term.length(), item).write(term, out)?;
            }
            (Self::Option(_), _) if term.is("none") => out.push(0),
            (Self::Option(inner), _) => {
                out.push(1);
                inner.write(term, out)?;
            }
            (Self::Fields(fields), Term::Named(name, given))
                if name.is_empty() && fits(fields, given) =>
            {
                write_fields(fields, given, out)?;
            }
            (Self::Variants(variants), Term::Named(name, given)) => {
                let mut variants = (0..).zip(variants);
                let (at, (_, tag, fields)) = variants
                    .find(|(_, (known, _, fields))| known == name && fits(fields, given))
                    .ok_or_else(misfit)?;
                out.push(*tag.first().unwrap_or(&at));
                write_fields(fields, given, out)?;
            }
            _ => return Err(misfit()),
        }
        Ok(())
    }

    fn described(self) -> String {
        let labels = |fields: Fields| {
            let labels = fields.iter().map(|(label, _)| if label.is_empty() { "_" } else { label });
            labels.collect::<Vec<_>>().join(", ")
        };
        match self {
            Self::Number(width) => format!("a u{}", 8 * width),
            Self::Signed => "an i64".into(),
            Self::Bool => "true or false".into(),
            Self::Array(length, Self::Number(1)) => format!("{length} bytes"),
            Self::Array(length, _) => format!("a list of {length}"),
            Self::List(Self::Number(1)) => "bytes".into(),
            Self::List(_) => "a list".into(),
            Self::Option(inner) => inner.described(),
            Self::Fields(fields) => format!("{{{}}}", labels(fields)),
            Self::Variants(variants) => {
                let forms = variants.iter().map(|(name, _, it)| format!("{name}({})", labels(it)));
                format!("one of {}", forms.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn read_fields(name: &str, fields: Fields, bytes: &mut &[u8]) -> Option<Term> {
    let values = fields.iter().map(|(label, shape)| Some((label.to_string(), shape.read(bytes)?)));
    Some(Term::Named(name.into(), values.collect::<Option<_>>()?))
}

fn fits(fields: Fields, given: &[(String, Term)]) -> bool {
    let agree = |label: &str, given: &str| label.is_empty() || given.is_empty() || label == given;
    fields.len() == given.len() && fields.iter().zip(given).all(|(a, b)| agree(a.0, &b.0))
}

fn write_fields(fields: Fields, given: &[(String, Term)], out: &mut Vec<u8>) -> Result<(), String> {
    fields.iter().zip(given).try_for_each(|((_, shape), (_, term))| shape.write(term, out))
}
