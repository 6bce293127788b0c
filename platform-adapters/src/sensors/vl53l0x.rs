//! ST VL53L0X: distance by time of flight.

use super::chip::{Chip, Link, Quantity, SECOND, Values, cause};
use embedded_hal::{delay::DelayNs, i2c::I2c};
use vl53l0x::{Error, VL53L0x};

pub(super) const CHIP: Chip = Chip {
    kind: "vl53l0x",
    quantities: &[Quantity::new("distance", "mm", 1.0..=4000.0, 0)],
    interval: SECOND,
    locates: false,
    link: Link::I2c { addresses: &[0x29], read, model },
};

/// The chip reports 8190 or 8191 when no light comes back.
const NO_TARGET: u16 = 8190;

fn read(bus: &mut impl I2c, address: u8, _delay: &mut impl DelayNs) -> Values {
    let chip = VL53L0x::with_address(bus, address);
    match chip.and_then(|mut chip| chip.read_range_single_millimeters_blocking()) {
        Ok(NO_TARGET..) => Err("nothing is within its range".into()),
        Ok(millimetres) => Ok(vec![millimetres.into()]),
        Err(Error::BusError(error)) => Err(cause(error)),
        Err(Error::InvalidDevice(id)) => {
            Err(format!("the chip at {address:#04x} has the id {id:#04x}, and is no VL53L0X"))
        }
        Err(other) => Err(cause(other)),
    }
}

fn model(written: &[u8], swing: f64) -> Vec<u8> {
    match written {
        [0xc0] => vec![0xee],
        // Whatever the driver waits for is ready.
        [0x83] | [0x13] => vec![0x07],
        [0x1e] => ((400.0 + 100.0 * swing) as u16).to_be_bytes().into(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Board;
    use embedded_hal_mock::eh1::delay::NoopDelay;

    #[test]
    fn reads_millimetres_and_knows_no_target_from_a_far_one() {
        let measure = |model| read(&mut Board::simulated().i2c(1, model).unwrap(), 0x29, &mut NoopDelay);
        assert_eq!(measure(|written, _| model(written, 0.0)).unwrap(), [400.0]);
        let empty = measure(|written, _| if written == [0x1e] { vec![0x1f, 0xfe] } else { model(written, 0.0) });
        assert_eq!(empty.unwrap_err(), "nothing is within its range");
    }
}
