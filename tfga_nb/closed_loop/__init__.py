"""Listen through the follower: streams in, sound out."""
