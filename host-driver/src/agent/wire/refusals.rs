//! The answers to management datagrams that ask for something which Viaduct does not have.
//!
//! They need no record of a connection, and change none.

use super::cm::{DATAGRAM_BYTES, Datagram, HEADER_BYTES, reason};
use super::layout::{RECEIVER_ID, SENDER_ID, apr, header, rej, req, sidr};

/// The answer to a datagram that is no known message. What asks for no answer gets none, so two
/// agents cannot keep each other busy.
pub fn answer(datagram: &[u8]) -> Option<Datagram> {
    let datagram: &Datagram = datagram.try_into().ok()?;
    let is_cm = header::CLASS.get(datagram) == header::CM_CLASS;
    let knows_base = header::BASE_VERSION.get(datagram) == 1;
    let knows_version = knows_base && (!is_cm || header::CLASS_VERSION.get(datagram) == 2);
    match header::METHOD.get(datagram) {
        header::GET | header::SET => {
            let mut answer = *datagram;
            header::METHOD.set(&mut answer, header::GET_RESPONSE);
            let status = match knows_version {
                true => header::UNSUPPORTED_ATTRIBUTE,
                false => header::UNSUPPORTED_VERSION,
            };
            header::STATUS.set(&mut answer, status);
            Some(answer)
        }
        header::SEND if is_cm && knows_base => cm_answer(datagram, knows_version),
        _ => None,
    }
}

fn cm_answer(datagram: &Datagram, knows_version: bool) -> Option<Datagram> {
    let mut answer = [0; DATAGRAM_BYTES];
    let (asked, body) = (&datagram[HEADER_BYTES..], &mut answer[HEADER_BYTES..]);
    let attribute = match (header::ATTRIBUTE.get(datagram), knows_version) {
        (req::ATTRIBUTE, false) => {
            RECEIVER_ID.set(body, SENDER_ID.get(asked));
            rej::REASON.set(body, reason::BAD_CLASS_VERSION);
            rej::ATTRIBUTE
        }
        (sidr::REQUEST_ATTRIBUTE, _) => {
            SENDER_ID.set(body, SENDER_ID.get(asked));
            sidr::SERVICE.set(body, sidr::SOUGHT_SERVICE.get(asked));
            let status = match knows_version {
                true => sidr::UNSUPPORTED_SERVICE,
                false => sidr::UNSUPPORTED_VERSION,
            };
            sidr::STATUS.set(body, status);
            sidr::REPLY_ATTRIBUTE
        }
        (apr::LAP_ATTRIBUTE, true) => {
            SENDER_ID.set(body, RECEIVER_ID.get(asked));
            RECEIVER_ID.set(body, SENDER_ID.get(asked));
            apr::STATUS.set(body, apr::UNSUPPORTED);
            apr::ATTRIBUTE
        }
        _ => return None,
    };
    header::KIND.set(&mut answer, header::CM_SEND);
    header::TRANSACTION.set(&mut answer, header::TRANSACTION.get(datagram));
    header::ATTRIBUTE.set(&mut answer, attribute);
    Some(answer)
}
