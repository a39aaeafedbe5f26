//! JSON, which stays JSON.

use super::text::{garble_text, word};
use super::{garble, rearrange};
use crate::dice::Dice;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

/// Past the 128 levels of JSON and the 100 of protobuf that their decoders take.
const MAX_NESTING: usize = 140;
const MAX_GROWN_BYTES: usize = 60_000;

fn pointers(value: &Value, own: String, all: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        pointers(field, format!("{own}/{}", name.replace('~', "~0").replace('/', "~1")), all);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{own}/{index}"), all);
    }
    all.push(own);
}

pub fn mutate_json(dice: &mut Dice, root: &mut Value) {
    let mut all = Vec::new();
    pointers(root, String::new(), &mut all);
    let [here, there] = [dice.pick(&all), dice.pick(&all)];
    let other = root.pointer(&there).cloned().unwrap_or_default();
    let value = root.pointer_mut(&here).expect("it was listed");
    match (dice.below(10), &mut *value) {
        (0, _) => *value = dice.pick(&[json!(null), json!([]), json!({}), json!(0.5), json!(-1)]),
        // A part that is put inside itself, again and again, nests as deep as its type can.
        (1 | 2, _) if here.starts_with(&format!("{there}/")) => {
            let most = MAX_NESTING / here[there.len()..].matches('/').count();
            let mut nested = other.clone();
            for _ in 0..dice.below(1 + most.min(MAX_GROWN_BYTES / other.to_string().len())) {
                let inner = std::mem::replace(&mut nested, other.clone());
                *nested.pointer_mut(&here[there.len()..]).expect("it was listed") = inner;
            }
            *value = nested;
        }
        (1, _) => *value = other,
        (_, Value::Bool(flag)) => *flag ^= true,
        (_, Value::Number(number)) => {
            let number = dice.stray(number.as_u64().unwrap_or(0));
            *value = if dice.percent(50) { json!(number) } else { json!(number.cast_signed()) };
        }
        (_, Value::String(text)) => *text = other_text(dice, text),
        (2 | 3, Value::Array(items)) if !items.is_empty() => {
            let item = dice.pick(items);
            let room = MAX_GROWN_BYTES / item.to_string().len();
            items.resize(dice.pick(&[127, 128, 129, 1025]).min(room), item);
        }
        (_, Value::Array(items)) => rearrange(dice, items),
        (2..8, Value::Object(fields)) if !fields.is_empty() => {
            fields.remove(&dice.pick(&fields.keys().cloned().collect::<Vec<_>>()));
        }
        (_, Value::Object(fields)) => {
            fields.insert(there.rsplit('/').next().unwrap_or_default().into(), other);
        }
        (_, Value::Null) => *value = word(dice).into(),
    }
}

fn other_text(dice: &mut Dice, text: &str) -> String {
    if let Ok(mut bytes) = BASE64_STANDARD.decode(text)
        && dice.percent(70)
    {
        garble(dice, &mut bytes);
        return BASE64_STANDARD.encode(bytes);
    }
    let mut bytes = text.into();
    garble_text(dice, &mut bytes);
    String::from_utf8_lossy(&bytes).into()
}
