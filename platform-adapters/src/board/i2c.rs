//! An I2C bus as `embedded-hal` drivers want it.

use super::{Board, swing};
use agent_tk::internal::lock;
use embedded_hal::i2c::{self, ErrorKind, ErrorType, I2c, Operation};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long one measurement may use the bus. Drivers poll in loops, and this ends one that a stuck chip keeps going.
const PATIENCE: Duration = Duration::from_secs(3);

/// A chip's answer to the bytes last written to it, in weather that swings from -1 to 1.
pub(crate) type Model = fn(written: &[u8], swing: f64) -> Vec<u8>;

/// Writes, then reads with a repeated start. Either part may be empty.
type Transfer = Box<dyn FnMut(u8, &[u8], &mut [u8]) -> Result<(), String>>;

/// A bus that is open for one measurement.
pub(crate) struct Bus {
    transfer: Transfer,
    deadline: Instant,
}

/// A failed transfer. Drivers pass on only `Debug`, so that is the message.
pub(crate) struct BusError(String);

impl Board {
    /// Held while a sensor measures, so that many sensors need one thread and do not disturb each other.
    pub(crate) fn turn(&self, bus: u8) -> Arc<tokio::sync::Mutex<()>> {
        lock(&self.buses).entry(bus).or_default().clone()
    }

    pub(crate) fn i2c(&self, bus: u8, model: Model) -> Result<Bus, String> {
        let transfer = if self.simulated { simulated(model) } else { open(bus)? };
        Ok(Bus { transfer, deadline: Instant::now() + PATIENCE })
    }
}

fn simulated(model: Model) -> Transfer {
    let mut written = Vec::new();
    Box::new(move |_, write, read| {
        if !write.is_empty() {
            written = write.to_vec();
        }
        let answer = model(&written, swing()).into_iter().chain(std::iter::repeat(0));
        read.iter_mut().zip(answer).for_each(|(byte, answer)| *byte = answer);
        Ok(())
    })
}

#[cfg(target_os = "linux")]
fn open(number: u8) -> Result<Transfer, String> {
    let mut bus = rppal::i2c::I2c::with_bus(number).map_err(|cause| {
        format!("cannot open /dev/i2c-{number}: {cause}; on a Raspberry Pi enable I2C and join the i2c group, elsewhere add --simulate")
    })?;
    Ok(Box::new(move |address, write, read| {
        let done = bus.set_slave_address(address.into()).and_then(|()| match (write.is_empty(), read.is_empty()) {
            (_, true) => bus.write(write).map(drop),
            (true, _) => bus.read(read).map(drop),
            // rppal's own `embedded-hal` layer would put a stop between the two.
            _ => bus.write_read(write, read),
        });
        done.map_err(|cause| format!("no answer at {address:#04x} on /dev/i2c-{number}: {cause}"))
    }))
}

#[cfg(not(target_os = "linux"))]
fn open(number: u8) -> Result<Transfer, String> {
    Err(format!("I2C bus {number} needs Linux, as on a Raspberry Pi; add --simulate"))
}

impl ErrorType for Bus {
    type Error = BusError;
}

impl I2c for Bus {
    fn transaction(&mut self, address: u8, operations: &mut [Operation<'_>]) -> Result<(), BusError> {
        let done = match operations {
            _ if Instant::now() > self.deadline => Err(format!("the chip at {address:#04x} never became ready")),
            [Operation::Write(write)] => (self.transfer)(address, write, &mut []),
            [Operation::Read(read)] => (self.transfer)(address, &[], read),
            [Operation::Write(write), Operation::Read(read)] => (self.transfer)(address, write, read),
            _ => Err("a transaction is one write, one read, or a write and then a read".into()),
        };
        done.map_err(BusError)
    }
}

impl std::fmt::Debug for BusError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl i2c::Error for BusError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Other
    }
}
