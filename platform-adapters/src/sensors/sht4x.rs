//! Sensirion SHT40, SHT41 and SHT45: temperature and humidity.

use super::chip::{Chip, Link, MINUTE, Quantity, Values, cause};
use embedded_hal::{delay::DelayNs, i2c::I2c};
use sensirion_i2c::crc8;

pub(super) const CHIP: Chip = Chip {
    kind: "sht4x",
    quantities: &[Quantity::new("temperature", "°C", -40.0..=125.0, 2), Quantity::new("humidity", "%", 0.0..=100.0, 1)],
    interval: MINUTE,
    locates: false,
    link: Link::I2c { addresses: &[0x44, 0x45, 0x46], read, model },
};

/// Measures with high precision, in at most 8.3 ms.
const MEASURE: u8 = 0xfd;

fn read(bus: &mut impl I2c, address: u8, delay: &mut impl DelayNs) -> Values {
    let mut answer = [0; 6];
    bus.write(address, &[MEASURE]).map_err(cause)?;
    delay.delay_ms(10);
    bus.read(address, &mut answer).map_err(cause)?;
    crc8::validate(&answer).map_err(|_| "its answer has a wrong checksum")?;
    let share = |at: usize| f64::from(u16::from_be_bytes([answer[at], answer[at + 1]])) / 65535.0;
    Ok(vec![-45.0 + 175.0 * share(0), (-6.0 + 125.0 * share(3)).clamp(0.0, 100.0)])
}

fn model(_written: &[u8], swing: f64) -> Vec<u8> {
    let word = |share: f64| {
        let [high, low] = ((share * 65535.0) as u16).to_be_bytes();
        [high, low, crc8::calculate(&[high, low])]
    };
    [word((21.0 + 3.0 * swing + 45.0) / 175.0), word((60.0 - 10.0 * swing + 6.0) / 125.0)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use embedded_hal_mock::eh1::{delay::NoopDelay, i2c::Mock, i2c::Transaction};

    fn measure(answer: [u8; 6]) -> Values {
        let mut bus = Mock::new(&[Transaction::write(0x44, vec![0xfd]), Transaction::read(0x44, answer.into())]);
        (read(&mut bus, 0x44, &mut NoopDelay), bus.done()).0
    }

    #[test]
    fn converts_the_datasheets_checksum_example() {
        let values = measure([0xbe, 0xef, 0x92, 0xbe, 0xef, 0x92]).unwrap();
        assert!((values[0] - 85.523).abs() < 0.001 && (values[1] - 87.231).abs() < 0.001, "{values:?}");
        assert_eq!(measure([0xbe, 0xef, 0x92, 0xbe, 0xee, 0x92]).unwrap_err(), "its answer has a wrong checksum");
    }
}
