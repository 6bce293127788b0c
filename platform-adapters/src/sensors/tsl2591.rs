//! ams TSL2591: illuminance, with the gain chosen for each reading.

use super::chip::{Chip, Link, MINUTE, Quantity, Values, cause};
use embedded_hal::{delay::DelayNs, i2c::I2c};
use tsl2591_eh_driver::{Driver, Error, Gain, IntegrationTimes};

pub(super) const CHIP: Chip = Chip {
    kind: "tsl2591",
    quantities: &[Quantity::new("illuminance", "lx", 0.0..=160_000.0, 2)],
    interval: MINUTE,
    locates: false,
    link: Link::I2c { addresses: &[0x29], read, model },
};

/// The count at which a channel is full after 100 ms.
const FULL: u16 = 0x8fff;

fn read(bus: &mut impl I2c, _address: u8, delay: &mut impl DelayNs) -> Values {
    let mut measure = || {
        let mut chip = Driver::new_define_integration(&mut *bus, IntegrationTimes::_100MS, Gain::HIGH)?;
        for gain in [Gain::HIGH, Gain::MED, Gain::LOW] {
            // Switching off drops the counts that were taken at another gain.
            chip.disable().and_then(|()| chip.set_gain(gain)).and_then(|()| chip.enable())?;
            delay.delay_ms(120);
            while !chip.get_status()?.avalid() {
                delay.delay_ms(10);
            }
            match chip.get_channel_data()? {
                (all, infrared) if all.max(infrared) >= FULL => {}
                // The formula divides by the first channel, and squares a negative difference.
                (all, infrared) if all <= infrared => return Ok(0.0),
                (all, infrared) => return chip.calculate_lux(all, infrared),
            }
        }
        Err(Error::SignalOverflow())
    };
    let lux = measure().map_err(|error| match error {
        Error::I2cError(error) => cause(error),
        Error::IdMismatch(id) => format!("the chip at 0x29 has the id {id:#04x}, and is no TSL2591"),
        Error::SignalOverflow() | Error::InfraredOverflow() => "the light is too bright for it".into(),
    })?;
    Ok(vec![lux.into()])
}

fn model(written: &[u8], swing: f64) -> Vec<u8> {
    match written.first() {
        Some(0xb2) => vec![0x50],
        Some(0xb3) => vec![1],
        Some(0xb4) => ((24_000.0 + 8000.0 * swing) as u16).to_le_bytes().into(),
        Some(0xb6) => 4000_u16.to_le_bytes().into(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use embedded_hal_mock::eh1::{delay::NoopDelay, i2c::Mock, i2c::Transaction};

    /// Each round is a gain's bits and the counts that it gives.
    fn measure(rounds: &[(u8, u16, u16)]) -> Values {
        let get = |register: u8, answer: &[u8]| Transaction::write_read(0x29, vec![register], answer.into());
        let set = |register: u8, value: u8| Transaction::write(0x29, vec![register, value]);
        let mut expected = vec![get(0xb2, &[0x50]), set(0xa1, 0x20), set(0xa1, 0x20)];
        for (gain, all, infrared) in rounds {
            expected.extend([set(0xa0, 0), set(0xa1, *gain), set(0xa0, 0x93), get(0xb3, &[1])]);
            expected.extend([get(0xb4, &all.to_le_bytes()), get(0xb6, &infrared.to_le_bytes())]);
        }
        let mut bus = Mock::new(&expected);
        (read(&mut bus, 0x29, &mut NoopDelay), bus.done()).0
    }

    #[test]
    fn lowers_the_gain_until_the_light_fits() {
        // 800 × 0.8 × 408 / (100 ms × 25).
        assert!((measure(&[(0x20, 37_888, 900), (0x10, 1000, 200)]).unwrap()[0] - 104.448).abs() < 0.001);
        assert_eq!(measure(&[(0x20, 0, 0)]).unwrap(), [0.0]);
        let glare = [0x20, 0x10, 0].map(|gain| (gain, FULL, FULL));
        assert_eq!(measure(&glare).unwrap_err(), "the light is too bright for it");
    }
}
