//! Records, whose fields are confidential unless they are declared public.

use crate::{Context, Field};

const VERSION: u8 = 1;

/// Declares a struct that is a [`Record`].
///
/// ```
/// use splitbft_app::{Record, record};
///
/// record! {
///     pub struct Invoice {
///         #[public]
///         id: String,
///         amount: u64,
///     }
/// }
///
/// let invoice = Invoice { id: "7".into(), amount: 250 };
/// assert_eq!(invoice.to_json(), r#"{"id":"7","amount":250}"#);
/// assert_eq!(invoice.json(true), r#"{"id":"7"}"#);
/// ```
///
/// Any other mark on a field is an error, so a misspelt one is not passed over.
///
/// ```compile_fail
/// splitbft_app::record! { struct Invoice { #[pubilc] id: String } }
/// ```
#[macro_export]
macro_rules! record {
    (@is_public) => { false };
    (@is_public public) => { true };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident { $($(#[$mark:ident])? $field:ident: $type:ty),* $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq)]
        $visibility struct $name { $(pub $field: $type),* }

        impl $crate::Record for $name {
            const KIND: &str = stringify!($name);

            fn fields(&self) -> Vec<(String, Vec<u8>)> {
                vec![$({
                    let mut value = Vec::new();
                    $crate::Field::write(&self.$field, &mut value);
                    (stringify!($field).into(), value)
                }),*]
            }

            fn from_fields(fields: Vec<(String, Vec<u8>)>) -> Option<Self> {
                let mut record = Self::default();
                for (name, value) in fields {
                    let mut value = &value[..];
                    match name.as_str() {
                        $(stringify!($field) => record.$field = $crate::Field::read(&mut value)?,)*
                        _ => return None,
                    }
                    value.is_empty().then_some(())?;
                }
                Some(record)
            }

            fn json(&self, only_public: bool) -> String {
                let mut members = Vec::new();
                $(if !only_public || $crate::record!(@is_public $($mark)?) {
                    let value = $crate::JsonField::json(&self.$field);
                    members.push(format!("\"{}\":{value}", stringify!($field)));
                })*
                format!("{{{}}}", members.join(","))
            }
        }
    };
}

/// What [`record!`] declares. It is stored under its kind, a slash and its key.
///
/// Fields are stored by name, so no upgrade can move a confidential value into a public field.
/// One that an older record lacks loads as empty or zero.
pub trait Record: Sized {
    const KIND: &str;

    #[doc(hidden)]
    fn fields(&self) -> Vec<(String, Vec<u8>)>;
    #[doc(hidden)]
    fn from_fields(fields: Vec<(String, Vec<u8>)>) -> Option<Self>;
    fn json(&self, only_public: bool) -> String;

    /// With the confidential fields too.
    fn to_json(&self) -> String {
        self.json(false)
    }

    fn load(context: &mut impl Context, key: &str) -> Option<Self> {
        context.get(&place::<Self>(key)).map(|bytes| stored(&bytes))
    }

    /// Those whose keys start with `prefix`, in order of key.
    fn list(context: &mut impl Context, prefix: &str) -> Vec<Self> {
        context.scan_prefix(&place::<Self>(prefix)).iter().map(|it| stored(&it.value)).collect()
    }

    /// Stores it, and publishes its public fields if it has any. The key is not published.
    fn save(&self, context: &mut impl Context, key: &str) {
        let mut bytes = vec![VERSION];
        self.fields().write(&mut bytes);
        context.put(&place::<Self>(key), &bytes);
        announce(context, "saved", self);
    }

    /// Deletes it, and publishes that with its public fields.
    fn remove(context: &mut impl Context, key: &str) {
        if let Some(record) = Self::load(context, key) {
            context.delete(&place::<Self>(key));
            announce(context, "removed", &record);
        }
    }
}

fn place<R: Record>(key: &str) -> Vec<u8> {
    [R::KIND, "/", key].concat().into()
}

fn stored<R: Record>(bytes: &[u8]) -> R {
    let fields = bytes.strip_prefix(&[VERSION]).and_then(|mut rest| Field::read(&mut rest));
    fields.and_then(R::from_fields).expect("a stored record does not fit its declaration")
}

fn announce<R: Record>(context: &mut impl Context, event: &str, record: &R) {
    let fields = record.json(true);
    if fields != "{}" {
        context.publish(format!(r#"{{"{event}":"{}","fields":{fields}}}"#, R::KIND).as_bytes());
    }
}

/// How a record's field is shown. Bytes are shown in hexadecimal.
pub trait JsonField {
    fn json(&self) -> String;
}

macro_rules! literals {
    ($($type:ty),*) => {$(
        impl JsonField for $type {
            fn json(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

literals!(u16, u32, u64, i64, bool);

impl JsonField for String {
    fn json(&self) -> String {
        let mut json = Self::from('"');
        for character in self.chars() {
            match character {
                '"' | '\\' => json.extend(['\\', character]),
                ..' ' => json += &format!("\\u{:04x}", u32::from(character)),
                _ => json.push(character),
            }
        }
        json + "\""
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl JsonField for Vec<u8> {
    fn json(&self) -> String {
        hex(self).json()
    }
}

impl<const N: usize> JsonField for [u8; N] {
    fn json(&self) -> String {
        hex(self).json()
    }
}

impl<T: JsonField> JsonField for Vec<T> {
    fn json(&self) -> String {
        format!("[{}]", self.iter().map(T::json).collect::<Vec<_>>().join(","))
    }
}
