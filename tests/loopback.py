"""Settings that keep Lab Streaming Layer on this machine, and apart from any other run."""

import os
import uuid


def confined_environment(folder):
    (settings := folder / "lsl_api.cfg").write_text(
        "[ports]\nIPv6 = disable\n"
        "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\nAddressesOverride = {127.0.0.1}\n"
        "Interfaces = {127.0.0.1}\n"
        f"[lab]\nKnownPeers = {{127.0.0.1}}\nSessionID = {uuid.uuid4().hex}\n"
        "[log]\nlevel = -2\n"
    )
    return {**os.environ, "LSLAPICFG": str(settings)}
