//! The values of options that several commands have: ids, addresses and times.

use std::time::Duration;

pub fn hex_32(text: &str) -> Result<[u8; 32], &'static str> {
    hex::FromHex::from_hex(text.trim()).map_err(|_| "give 64 hexadecimal digits")
}

pub fn endpoint(text: &str) -> Result<String, &'static str> {
    match splitbft_evidence::check_address(text.trim()) {
        Ok(()) => Ok(text.trim().into()),
        Err(_) => Err("give host:port, like 10.0.0.1:7400"),
    }
}

pub fn seconds(least: f64, most: f64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match text.parse() {
        Ok(seconds) if (least..=most).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds from {least} to {most}, like 2.5")),
    }
}

pub fn text_up_to<const LIMIT: usize>(text: &str) -> Result<String, String> {
    match text.len() {
        length if (1..=LIMIT).contains(&length) => Ok(text.into()),
        length => Err(format!("it has {length} bytes; give 1 to {LIMIT}")),
    }
}
