//! The interface's encoding, which records are stored in too. It is Borsh.

/// What a [`Record`](crate::Record) can hold.
pub trait Field: Sized {
    fn write(&self, output: &mut Vec<u8>);
    /// Takes one from the front of `input`.
    fn read(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn write(&self, output: &mut Vec<u8>) {
                output.extend(self.to_le_bytes());
            }

            fn read(input: &mut &[u8]) -> Option<Self> {
                Field::read(input).map(Self::from_le_bytes)
            }
        }
    )*};
}

integers!(u16, u32, u64, i64);

impl<const N: usize> Field for [u8; N] {
    fn write(&self, output: &mut Vec<u8>) {
        output.extend(self);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..N)?.try_into().ok()
    }
}

impl Field for bool {
    fn write(&self, output: &mut Vec<u8>) {
        output.push(u8::from(*self));
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().filter(|byte| **byte <= 1).map(|byte| *byte == 1)
    }
}

pub(crate) fn write_bytes(bytes: &[u8], output: &mut Vec<u8>) {
    (bytes.len() as u32).write(output);
    output.extend_from_slice(bytes);
}

impl Field for Vec<u8> {
    fn write(&self, output: &mut Vec<u8>) {
        write_bytes(self, output);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let length = u32::read(input)? as usize;
        input.split_off(..length).map(Vec::from)
    }
}

impl Field for String {
    fn write(&self, output: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), output);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Field::read(input)?).ok()
    }
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, output: &mut Vec<u8>) {
        (self.len() as u32).write(output);
        self.iter().for_each(|item| item.write(output));
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        (0..u32::read(input)?).map(|_| T::read(input)).collect()
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn write(&self, output: &mut Vec<u8>) {
        self.0.write(output);
        self.1.write(output);
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        Some((A::read(input)?, B::read(input)?))
    }
}
