"""EEG files that no library writes, made from their specifications. All take volts as `(channels, samples)`."""

import struct

import numpy as np


def write_edf(path, volts, names, rate_hz, starts, notes=(), encoding="utf-8"):
    """EDF+D or BDF+D, by the ending, in records of 1 s that begin at `starts`. `notes` are (second, text)."""
    kind, width = ("BDF", 3) if path.suffix == ".bdf" else ("EDF", 2)
    signals = [(name, "", "uV", -3200, 3200, -32000, 32000, "", rate_hz, "") for name in names]
    signals += [(f"{kind} Annotations", "", "", -1, 1, -32768, 32767, "", 40, "")]
    fields = [("\xffBIOSEMI" if width == 3 else 0, 8), ("X X X X", 80), ("Startdate 01-MAR-2024 X X X", 80)]
    fields += [("01.03.24", 8), ("10.00.00", 8), (256 * len(signals) + 256, 8), (f"{kind}+D", 44), (len(starts), 8)]
    fields += [(1, 8), (len(signals), 4)]
    fields += [(one[at], size) for at, size in enumerate((16, 80, 8, 8, 8, 8, 8, 80, 8, 32)) for one in signals]
    parts = ["".join(str(value).ljust(size) for value, size in fields).encode("latin-1")]
    for start, block in zip(starts, np.split(np.round(volts * 1e7).astype("<i4"), len(starts), axis=1), strict=True):
        here = "".join(f"+{at}\x14{text}\x14\0" for at, text in notes if start <= at < start + 1)
        parts.append(block.copy().view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
        parts.append(f"+{start}\x14\x14\0{here}".encode(encoding).ljust(40 * width, b"\0"))
    path.write_bytes(b"".join(parts))
    return path


def write_cnt(path, volts, names, rate_hz, sample_type, events):
    """Neuroscan's, with no count of samples. `events` are (sample, code, flags)."""
    header, samples = bytearray(900 + 75 * len(names)), np.round(volts.T * 1e7).astype(sample_type)
    for offset, form, value in [
        (370, "<H", len(names)),
        (376, "<H", rate_hz),
        (886, "<i", len(header) + samples.nbytes),
    ]:
        struct.pack_into(form, header, offset, value)
    for index, name in enumerate(names):
        place = np.cos(index) * (5 + index), np.sin(index) * (5 + index)
        struct.pack_into("<10s9xff32xf8xf", header, 900 + 75 * index, name.encode(), *place, 204.8, 0.1)
    rows = [(code, flags, len(header) + at * samples[0].nbytes) for at, code, flags in events]
    table = b"".join(struct.pack("<HxBi11x", *row) for row in rows)
    path.write_bytes(header + samples.tobytes() + struct.pack("<Bii", 2, len(table), 0) + table)
    return path


def write_egi(path, volts, rate_hz):
    header = struct.pack(">i6hi5hih", 4, 2024, 3, 1, 10, 0, 0, 0, rate_hz, len(volts), 1, 0, 0, volts.shape[1], 0)
    path.write_bytes(header + (volts.T * 1e6).astype(">f4").tobytes())
    return path


def write_xdf(path, volts, names, rate_hz, stamps, markers):
    """A stream of markers, which are (time, text), and one of EEG."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    def stream(number, kind, form, rate_hz, labels, samples):
        channels = "".join(f"<channel><label>{label}</label></channel>" for label in labels)
        info = f"<info><name>{kind}</name><type>{kind}</type><channel_count>{len(labels)}</channel_count>"
        info += f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>{form}</channel_format>"
        info += f"<desc><channels>{channels}</channels></desc></info>"
        rows = b"".join(struct.pack("<Bd", 8, at) + values for at, values in samples)
        return chunk(2, struct.pack("<I", number) + info.encode()) + chunk(
            3, struct.pack("<IBI", number, 4, len(samples)) + rows
        )

    texts = [(at, bytes([1, len(text)]) + text.encode()) for at, text in markers]
    rows = list(zip(stamps, map(np.ndarray.tobytes, (volts.T * 1e6).astype("<f4")), strict=True))
    streams = stream(1, "Markers", "string", 0, ["text"], texts) + stream(2, "EEG", "float32", rate_hz, names, rows)
    path.write_bytes(b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + streams)
    return path
