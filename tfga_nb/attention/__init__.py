"""Who is attended, and when that changes: decoders, rules and SGAD."""
