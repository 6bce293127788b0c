//! A GPS receiver that sends NMEA 0183 `GGA` sentences. Its fix is the agent's position.

use super::chip::{Chip, Link, Quantity, SECOND, Values};
use crate::board::serial::Port;
use nmea::{Error, ParseResult};

pub(super) const CHIP: Chip = Chip {
    kind: "gps",
    quantities: &[
        Quantity::new("latitude", "°", -90.0..=90.0, 7),
        Quantity::new("longitude", "°", -180.0..=180.0, 7),
        Quantity::new("altitude", "m", -1000.0..=100_000.0, 1),
        Quantity::new("satellites", "", 0.0..=99.0, 0),
    ],
    interval: SECOND,
    locates: true,
    link: Link::Serial { read, model },
};

/// The standard allows 82 characters, and precise receivers send some more.
const MAX_SENTENCE: usize = 128;

fn read(port: &mut Port) -> Values {
    port.ask(&[])?;
    // One bad sentence is passed over; it is the cause only if no good one follows.
    let mut problem = None;
    loop {
        let sentence = sentence(port).map_err(|cause| problem.take().unwrap_or(cause))?;
        if sentence.get(3..6) != Some("GGA") {
            continue;
        }
        match nmea::parse_str(&sentence) {
            Ok(ParseResult::GGA(fix)) => {
                let place = fix.latitude.zip(fix.longitude).filter(|_| fix.fix_type.is_some_and(|it| it.is_valid()));
                let (latitude, longitude) = place.ok_or("it has no fix; it needs a view of the sky")?;
                let altitude = fix.altitude.map_or(f64::NAN, f64::from);
                return Ok(vec![latitude, longitude, altitude, fix.fix_satellites.map_or(f64::NAN, f64::from)]);
            }
            Err(Error::ChecksumMismatch { .. }) => problem = Some(format!("a wrong checksum in {sentence:?}")),
            _ => problem = Some(format!("a garbled sentence, {sentence:?}")),
        }
    }
}

/// The next line that starts with `$`.
fn sentence(port: &mut Port) -> Result<String, String> {
    let mut line = Vec::new();
    loop {
        match port.byte()? {
            b'$' => line = vec![b'$'],
            b'\r' | b'\n' if !line.is_empty() => return Ok(String::from_utf8_lossy(&line).into_owned()),
            byte if (1..MAX_SENTENCE).contains(&line.len()) => line.push(byte),
            _ => {}
        }
    }
}

/// A receiver at 57.76° N, 16.68° E that wanders by a few metres.
fn model(_written: &[u8], swing: f64) -> Vec<u8> {
    let body = format!("GPGGA,120000,{:.4},N,01640.8000,E,1,09,0.9,12.0,M,25.0,M,,", 5745.6 + 0.002 * swing);
    format!("${body}*{:02X}\r\n", body.bytes().fold(0, |sum, byte| sum ^ byte)).into()
}
