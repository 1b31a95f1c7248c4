# Each target first installs the system packages that it needs, or names them.

.PHONY: demo install package test test-package soak stored-farm lint bench setup

demo: setup
	cargo run --locked -- demo

install: setup
	cargo install --locked --path jobs

package: setup
	cargo build --release --locked
	scripts/package

test:
	@scripts/setup gdal-bin postgresql-client openssl
	scripts/test

# Needs root. It builds soilflow as the README says, and installs it on a clean Debian 12.
test-package:
	@scripts/setup debootstrap systemd-container curl
	integration-tests/package/run

soak:
	@scripts/setup mosquitto openssl
	SOILFLOW_SOAK=1 SOILFLOW_TEST_NISSHI="$$(scripts/server nisshi)" \
		cargo test --locked --workspace --test faults -- --include-ignored --nocapture --skip machines:: $(ONLY)
	SOILFLOW_SOAK=1 cargo test --locked --workspace --test end_to_end -- --include-ignored --nocapture mqtt::kills

# For a new storage format: make stored-farm AS=format-N
stored-farm: setup
	SOILFLOW_STORE_AS=$(or $(AS),$(error Name its folder with AS=format-N)) \
		cargo test --locked --workspace --test faults -- so_does_one_that_is_stored_now

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	scripts/python -m ruff check
	scripts/python -m ruff format --check
	git ls-files -z '*.py' | xargs -0 -n1 scripts/python -m mypy

# The binary is built as `make install` builds it.
bench: setup
	cargo build --release --locked
	cargo build --release --locked --workspace --example radio_speed --example patches --example map_model_json
	scripts/python integration-tests/benches/run.py $(ONLY)

setup:
	@scripts/setup
