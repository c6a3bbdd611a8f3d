# A Debian machine with emu installed. The checkout is shared at /vagrant, so results/ is visible on the host.
Vagrant.configure("2") do |config|
  config.vm.box = "bento/debian-12"
  config.vm.hostname = "emu"

  %w[virtualbox libvirt].each do |name|
    config.vm.provider name do |machine|
      machine.cpus = 2
      machine.memory = 2048
    end
  end

  # The environment lies outside the shared folder, which may not support symbolic links.
  config.vm.provision "shell", privileged: false, inline: <<~SHELL
    set -e
    export EMU_VENV="$HOME/emu-venv"
    bash /vagrant/scripts/install
    sudo ln -sf "$EMU_VENV/bin/emu" /usr/local/bin/emu
    grep -q EMU_VENV ~/.profile || printf 'export EMU_VENV=%s\\ncd /vagrant\\n' "$EMU_VENV" >> ~/.profile
  SHELL
end
