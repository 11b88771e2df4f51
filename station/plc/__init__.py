"""The register table, the handshake and the Modbus links."""
