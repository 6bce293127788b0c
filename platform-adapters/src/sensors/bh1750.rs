//! ROHM BH1750: illuminance.

use super::chip::{Chip, Link, MINUTE, Quantity, Values, cause};
use bh1750::{BH1750, BH1750Error, Resolution};
use embedded_hal::{delay::DelayNs, i2c::I2c};

pub(super) const CHIP: Chip = Chip {
    kind: "bh1750",
    quantities: &[Quantity::new("illuminance", "lx", 0.0..=65_535.0, 1)],
    interval: MINUTE,
    locates: false,
    link: Link::I2c { addresses: &[0x23, 0x5c], read, model },
};

fn read(bus: &mut impl I2c, address: u8, delay: &mut impl DelayNs) -> Values {
    let mut chip = BH1750::new_custom_address(bus, Longer(delay), address);
    let lux = chip.power_on().and_then(|()| chip.get_one_time_measurement(Resolution::High));
    Ok(vec![lux.map_err(|error| if let BH1750Error::I2C(error) = error { cause(error) } else { cause(error) })?.into()])
}

/// The driver waits 144 ms, but the chip may take 180 ms, and until then holds its last value or 0.
struct Longer<D>(D);

impl<D: DelayNs> DelayNs for Longer<D> {
    fn delay_ns(&mut self, nanoseconds: u32) {
        self.0.delay_ns(nanoseconds.saturating_add(nanoseconds / 4));
    }
}

fn model(_written: &[u8], swing: f64) -> Vec<u8> {
    (((9000.0 + 8000.0 * swing) * 1.2) as u16).to_be_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use embedded_hal_mock::eh1::delay::{CheckedDelay, Transaction as Wait};
    use embedded_hal_mock::eh1::i2c::{Mock, Transaction};

    #[test]
    fn gives_the_datasheets_worked_value_after_its_longest_time() {
        let send = |code: u8| Transaction::write(0x23, vec![code]);
        let mut bus = Mock::new(&[send(0x01), send(0x20), Transaction::read(0x23, vec![0b1000_0011, 0b1001_0000])]);
        let mut delay = CheckedDelay::new(&[Wait::delay_ms(180)]);
        assert_eq!(read(&mut bus, 0x23, &mut delay).unwrap()[0].round(), 28_067.0);
        bus.done();
        delay.done();
    }
}
