.PHONY: block
block:
	cargo test -p viaduct-hw-tests --no-default-features --test blocks -- $(BLOCK)
