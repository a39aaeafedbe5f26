//! Uses all of the Rust kit, for `../test.toml`.

use splitbft_app::web::{Page, Request, escape};
use splitbft_app::{Access, Application, Context, Record, Response, Scan, method, record, results};

record! {
    struct Note {
        #[public]
        id: String,
        text: String,
        #[public]
        size: u64,
        most: u64,
    }
}

pub struct Kit;

splitbft_app::export_application!(Kit);

#[inline(never)]
fn crash(argument: &[u8]) -> Response {
    assert!(!argument.is_empty());
    Ok(argument.into())
}

impl Application for Kit {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response {
        Self::query(context, input)
    }

    fn query(context: &mut impl Context, input: &[u8]) -> Response {
        if let Some(request) = Request::parse(input) {
            let html =
                format!("{} {} {}", request.method, request.path, escape(request.field("x")));
            let page = if request.path == "/away" {
                Page::redirect("/".into())
            } else {
                Page::html(200, html)
            };
            return Ok(page.into_output());
        }
        let (name, argument) = method::split(input);
        let word = str::from_utf8(argument).unwrap_or_default();
        match name {
            "put" => {
                let [key, value] = method::words(argument, "KEY VALUE")?;
                context.put(key.as_bytes(), value.as_bytes());
            }
            "delete" => context.delete(argument),
            "fill" => (0..20).for_each(|n| context.put(format!("f/{n}").as_bytes(), &[0; 30_000])),
            "wake" => {
                let later = context.time() + 2500;
                context.wake_at(later);
            }
            "save" => {
                let [id, text] = method::words(argument, "ID TEXT")?;
                let size = text.len() as u64;
                Note { id: id.into(), text: text.into(), size, most: u64::MAX }.save(context, id);
            }
            "remove" => Note::remove(context, word),
            "spin" => loop {
                context.reclaim();
            },
            _ => {
                return results::serve(context, input).unwrap_or_else(|| tell(context, name, word));
            }
        }
        Ok(Vec::new())
    }

    fn tick(context: &mut impl Context) {
        let entry = format!("tick at {}", context.time());
        context.publish(entry.as_bytes());
    }

    fn migrate(context: &mut impl Context, argument: &[u8]) -> Result<(), Vec<u8>> {
        context.put(b"migrated", argument);
        Ok(())
    }
}

fn tell(context: &mut impl Context, name: &str, word: &str) -> Response {
    let key = word.as_bytes();
    Ok(match name {
        "get" => context.get(key).ok_or("none")?,
        "list" => {
            let entries = context.scan_prefix(key);
            entries.iter().flat_map(|it| [&it.key, &b"="[..], &it.value, b" "].concat()).collect()
        }
        "last" => {
            let (start, end) = (Vec::new(), Some(key.into()));
            context
                .scan(&Scan { start, end, descending: true, max_entries: 1, max_value: 0 })
                .remove(0)
                .key
        }
        "count" => context.scan_prefix(b"f/").len().to_string().into(),
        "who" => [context.caller().name, context.caller().origin].join(&b' '),
        "may" if context.covers_key(Access::Write, key) => "write".into(),
        "may" if context.covers_key(Access::Read, key) => "read".into(),
        "may" => "nothing".into(),
        "relay" => context.call("counter", key)?,
        "ask" => context.query("counter", key)?,
        "quota" => context.usage().quota.to_string().into(),
        "load" => Note::load(context, word).ok_or("none")?.to_json().into(),
        "notes" => {
            String::from_iter(Note::list(context, word).into_iter().map(|it| it.text + " ")).into()
        }
        "keep" => results::keep(context, key).into(),
        "crash" => crash(key)?,
        _ => return Err("no such method".into()),
    })
}
