//! A compact binary encoding. The harness may depend on nothing, which rules out serde.

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Reads one value from the front of `input`. `None` means that it is truncated or malformed.
    fn take(input: &mut &[u8]) -> Option<Self>;

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }

    /// Every whole value in `input`. A process that was killed may have left half of one at the end.
    fn decode_all(mut input: &[u8]) -> Vec<Self> {
        std::iter::from_fn(|| Self::take(&mut input)).collect()
    }
}

/// Encodes a struct as its fields, in order.
macro_rules! wire_struct {
    ($name:ident: $($field:ident),+) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)+
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?),+ })
            }
        }
    };
}
pub(super) use wire_struct;

/// Encodes an enum as a tag, then the variant's one value if it has one.
macro_rules! wire_enum {
    ($name:ident: $($tag:literal $variant:ident $(($value:ident))?),+) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($value))? => {
                        out.push($tag);
                        $($value.put(out);)?
                    })+
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match *input.split_off_first()? {
                    $($tag => Some(Self::$variant $(({ let $value = Wire::take(input)?; $value }))?),)+
                    _ => None,
                }
            }
        }
    };
}
pub(super) use wire_enum;

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

/// Encodes a type as another that it converts to and from.
macro_rules! wire_as {
    ($name:ty, $other:ty, $to:expr, $from:expr) => {
        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let to: fn(Self) -> $other = $to;
                to(*self).put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                <$other>::take(input).map($from)
            }
        }
    };
}
wire_as!(usize, u64, |value| value as u64, |value| value as usize);
wire_as!(u32, u64, u64::from, |value| value as u32);
wire_as!(bool, u64, u64::from, |value| value != 0);
wire_as!(f64, u64, f64::to_bits, f64::from_bits);
wire_as!(i128, (u64, u64), |value| ((value >> 64) as u64, value as u64), |(high, low)| {
    i128::from(high) << 64 | i128::from(low)
});

impl Wire for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::take(input)?;
        input.split_off(..length).map(<[u8]>::to_vec)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Wire::take(input)?).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..usize::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}
