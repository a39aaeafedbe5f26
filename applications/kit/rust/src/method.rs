//! The input that `splitbft call NAME METHOD [ARG]` sends: the method's name and, if there is an
//! argument, a zero byte and the argument. Execution itself takes any bytes.

/// The input for `method`, which must hold no zero byte.
pub fn join(method: &str, argument: &[u8]) -> Vec<u8> {
    match argument {
        [] => method.into(),
        _ => [method.as_bytes(), &[0], argument].concat(),
    }
}

/// The method and its argument. A name that is not UTF-8 comes back empty.
pub fn split(input: &[u8]) -> (&str, &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let method = parts.next().and_then(|name| str::from_utf8(name).ok());
    (method.unwrap_or_default(), parts.next().unwrap_or_default())
}

/// An argument of exactly `N` words. The error shows `usage`, and is ready to refuse with.
pub fn words<'a, const N: usize>(argument: &'a [u8], usage: &str) -> Result<[&'a str; N], String> {
    let words = str::from_utf8(argument).map(|text| Vec::from_iter(text.split_ascii_whitespace()));
    words.ok().and_then(|words| words.try_into().ok()).ok_or_else(|| format!("give {usage}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_argument_comes_back_whole() {
        for argument in [&b""[..], b"tea", b"\0", b"a\0b\xff"] {
            assert_eq!(split(&join("take", argument)), ("take", argument));
        }
        assert_eq!(join("get", b""), b"get");
        assert_eq!(split(b"\xff\0tea"), ("", &b"tea"[..]));
    }
}
