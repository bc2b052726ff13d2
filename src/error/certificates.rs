//! What to do about a server's certificate that Go takes and rustls refuses.

/// For the text of a failed handshake.
pub fn certificate_remedy(message: &str) -> Option<&'static str> {
    let remedies = [
        (
            "CaUsedAsEndEntity",
            "the server's certificate is marked as an authority, which bctl's TLS library refuses; reissue it with `-addext basicConstraints=CA:FALSE`",
        ),
        (
            "UnsupportedCertVersion",
            "the server's certificate is X.509 version 1, which bctl's TLS library refuses; reissue it as version 3, with a subjectAltName",
        ),
    ];
    remedies
        .into_iter()
        .find_map(|(cause, remedy)| message.contains(cause).then_some(remedy))
}
