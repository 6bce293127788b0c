//! Bosch BME280: temperature, humidity and pressure.

use super::chip::{Chip, Link, MINUTE, Quantity, Values, cause};
use bme280::{Configuration, Error, i2c::BME280};
use embedded_hal::{delay::DelayNs, i2c::I2c};

pub(super) const CHIP: Chip = Chip {
    kind: "bme280",
    // The driver clamps nonsense to the ends of the chip's range, so the ends are left out.
    quantities: &[
        Quantity::new("temperature", "°C", -39.99..=84.99, 2),
        Quantity::new("humidity", "%", 0.0..=100.0, 1),
        Quantity::new("pressure", "hPa", 300.01..=1099.99, 2),
    ],
    interval: MINUTE,
    locates: false,
    link: Link::I2c { addresses: &[0x76, 0x77], read, model },
};

fn read(bus: &mut impl I2c, address: u8, delay: &mut impl DelayNs) -> Values {
    let mut id = [0];
    bus.write_read(address, &[0xd0], &mut id).map_err(cause)?;
    // The driver also takes a BMP280, which is often sold as a BME280 and whose humidity would read as 0.
    let has_humidity = match id[0] {
        0x60 => true,
        0x58 => false,
        other => return Err(format!("the chip at {address:#04x} has the id {other:#04x}, and is no BME280")),
    };
    let mut chip = BME280::new(bus, address);
    // One sample and no filter is the datasheet's setting for weather, and is done within the driver's fixed wait.
    let measured = chip.init_with_config(delay, Configuration::default()).and_then(|()| chip.measure(delay));
    let measured = measured.map_err(|error| if let Error::Bus(error) = error { cause(error) } else { cause(error) })?;
    let humidity = if has_humidity { measured.humidity.into() } else { f64::NAN };
    Ok(vec![measured.temperature.into(), humidity, f64::from(measured.pressure) / 100.0])
}

/// The calibration and samples of the worked example in Bosch's BMP280 datasheet, whose formulas the BME280 shares.
fn model(written: &[u8], swing: f64) -> Vec<u8> {
    let sample = |raw: f64| ((raw as u32) << 12).to_be_bytes().into_iter().take(3);
    match written.first() {
        Some(0xd0) => vec![0x60],
        Some(0x88) => [27504, 26435, -1000, 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000, 75 << 8]
            .into_iter()
            .flat_map(|word: i32| (word as u16).to_le_bytes())
            .collect(),
        // H2 = 362, H3 = 0, H4 = 313, H5 = 50, H6 = 30.
        Some(0xe1) => vec![0x6a, 0x01, 0, 0x13, 0x29, 0x03, 30],
        Some(0xf7) => {
            let humidity = ((30_000.0 - 1500.0 * swing) as u16).to_be_bytes();
            sample(415_148.0).chain(sample(519_888.0 + 9000.0 * swing)).chain(humidity).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use embedded_hal_mock::eh1::{delay::NoopDelay, i2c::Mock, i2c::Transaction};

    fn measure(id: u8) -> Vec<f64> {
        let get = |register: u8, answer: Vec<u8>| Transaction::write_read(0x76, vec![register], answer);
        let set = |register: u8, value: u8| Transaction::write(0x76, vec![register, value]);
        let mut bus = Mock::new(&[
            get(0xd0, vec![id]),
            get(0xd0, vec![id]),
            set(0xe0, 0xb6),
            get(0x88, model(&[0x88], 0.0)),
            get(0xe1, model(&[0xe1], 0.0)),
            get(0xf4, vec![0]),
            set(0xf2, 0b001),
            get(0xf4, vec![0]),
            set(0xf4, 0b0010_0100),
            get(0xf5, vec![0]),
            set(0xf5, 0),
            get(0xf4, vec![0b0010_0100]),
            get(0xf4, vec![0b0010_0100]),
            set(0xf4, 0b0010_0101),
            get(0xf7, vec![0x65, 0x5a, 0xc0, 0x7e, 0xed, 0x00, 0x75, 0x30]),
        ]);
        let values = read(&mut bus, 0x76, &mut NoopDelay).unwrap();
        bus.done();
        values
    }

    #[test]
    fn gives_the_datasheets_worked_values() {
        let values = measure(0x60);
        assert!((values[0] - 25.08).abs() < 0.005 && (values[2] - 1006.5327).abs() < 0.01, "{values:?}");
        // The datasheet has no example for humidity; this is its formula on the model's calibration.
        assert!((values[1] - 55.0).abs() < 0.05, "{values:?}");
    }

    #[test]
    fn a_bmp280_has_no_humidity_rather_than_zero() {
        assert!(measure(0x58)[1].is_nan());
    }
}
