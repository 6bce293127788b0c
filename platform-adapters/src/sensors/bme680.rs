//! Bosch BME680: temperature, humidity, pressure and the resistance of its gas sensor.

use super::chip::{Chip, Link, MINUTE, Quantity, Values, cause};
use bosch_bme680::{Bme680, BmeError, Configuration, DeviceAddress};
use embedded_hal::{delay::DelayNs, i2c::I2c};

pub(super) const CHIP: Chip = Chip {
    kind: "bme680",
    quantities: &[
        Quantity::new("temperature", "°C", -40.0..=85.0, 2),
        Quantity::new("humidity", "%", 0.0..=100.0, 1),
        Quantity::new("pressure", "hPa", 300.0..=1100.0, 2),
        Quantity::new("gas", "Ω", 1.0..=2e8, 0),
    ],
    interval: MINUTE,
    locates: false,
    link: Link::I2c { addresses: &[0x76, 0x77], read, model },
};

/// The air temperature for which the gas heater is set. An error of 20 °C changes the setting by less than a step.
const AMBIENT: i32 = 20;

fn read(bus: &mut impl I2c, address: u8, delay: &mut impl DelayNs) -> Values {
    let place = if address == 0x76 { DeviceAddress::Primary } else { DeviceAddress::Secondary };
    let chip = Bme680::new(bus, place, delay, &Configuration::default(), AMBIENT);
    let measured = chip.and_then(|mut chip| chip.measure()).map_err(|error| match error {
        BmeError::WriteError(error) | BmeError::WriteReadError(error) => cause(error),
        BmeError::UnexpectedChipId(id) => format!("the chip at {address:#04x} has the id {id:#04x}, and is no BME680"),
        BmeError::MeasuringTimeOut => "the measurement did not end".into(),
    })?;
    let gas = measured.gas_resistance.unwrap_or(f32::NAN);
    Ok([measured.temperature, measured.humidity, measured.pressure / 100.0, gas].map(f64::from).into())
}

/// A chip whose calibration has only the linear terms.
fn model(written: &[u8], swing: f64) -> Vec<u8> {
    let sample = |raw: f64| ((raw as u32) << 12).to_be_bytes()[..3].to_vec();
    match written.first() {
        Some(0xd0) => vec![0x61],
        // T2 = 25600 and P1 = 40000.
        Some(0x8a) => vec![0x00, 0x64, 0, 0, 0x40, 0x9c],
        // H2 = 1024, H1 = 512 and T1 = 25600.
        Some(0xe1) => vec![0x40, 0x00, 0x20, 0, 0, 0, 0, 0, 0x00, 0x64],
        Some(0x1d) => {
            let (humidity, temperature) = (20_992.0 - 2000.0 * swing, 481_689.6 + 9000.0 * swing);
            // New data; then a valid gas sample of 512 in range 6.
            let (status, gas) = (vec![0x80, 0], vec![0, 0, 0, 0x80, 0x36]);
            [status, sample(408_576.0), sample(temperature), (humidity as u16).to_be_bytes().into(), gas].concat()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Board;
    use embedded_hal_mock::eh1::{delay::NoopDelay, i2c::Mock, i2c::Transaction};

    #[test]
    fn follows_the_datasheets_formulas() {
        let mut bus = Board::simulated().i2c(1, |written, _| model(written, 0.0)).unwrap();
        let values = read(&mut bus, 0x76, &mut NoopDelay).unwrap();
        // (481689 / 16384 - 25) × 5; (20992 - 8192) / 256; 640000 × 6250 / 40000 Pa; 8 MΩ / 2⁶.
        for (value, wanted) in values.iter().zip([22.0, 50.0, 1000.0, 125_000.0]) {
            assert!((value / wanted - 1.0).abs() < 1e-3, "{values:?}");
        }
    }

    #[test]
    fn names_another_chip() {
        let mut bus = Mock::new(&[
            Transaction::write(0x77, vec![0xe0, 0xb6]),
            Transaction::write_read(0x77, vec![0xd0], vec![0x60]),
        ]);
        assert_eq!(
            read(&mut bus, 0x77, &mut NoopDelay).unwrap_err(),
            "the chip at 0x77 has the id 0x60, and is no BME680"
        );
        bus.done();
    }
}
