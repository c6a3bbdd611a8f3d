# A Debian 12 machine with emu installed. The checkout is shared both ways at /vagrant, so results/ is on the host too.
# See docs/guides/vm.md.
arm = RbConfig::CONFIG["host_cpu"].match?(/arm64|aarch64/)
architecture = arm ? "arm64" : "amd64"
# Before 2.4, Vagrant cannot choose a box by architecture.
Vagrant.require_version(arm ? ">= 2.4" : ">= 2.3")

# A bundle may bring the box along.
use_box = lambda do |settings, provider, name|
  bundled = File.join(__dir__, "offline", "#{provider}-#{architecture}.box")
  settings.vm.box = File.exist?(bundled) ? "emu-offline-#{architecture}" : name
  settings.vm.box_url = bundled if File.exist?(bundled)
end

Vagrant.configure("2") do |config|
  config.vm.hostname = "emu"
  config.vm.box_check_update = false

  config.vm.provider "virtualbox" do |machine, override|
    # It has the guest additions, which VirtualBox's shared folders need.
    use_box.call(override, "virtualbox", "bento/debian-12")
    override.vm.synced_folder ".", "/vagrant", type: "virtualbox"
    machine.cpus = 2
    machine.memory = 2048
  end

  config.vm.provider "libvirt" do |machine, override|
    # Debian's own cloud image, which comes for Arm too.
    use_box.call(override, "libvirt", "cloud-image/debian-12")
    # Left alone, libvirt would use rsync, which copies one way, or NFS, which needs a package in the guest first.
    override.vm.synced_folder ".", "/vagrant", type: "virtiofs"
    machine.memorybacking :source, type: "memfd"
    machine.memorybacking :access, mode: "shared"
    machine.cpus = 2
    machine.memory = 2048
    if arm
      # The defaults describe a PC: a BIOS, an APIC, a PS/2 mouse and a Cirrus card.
      firmware = %w[/usr/share/AAVMF/AAVMF_CODE.fd /usr/share/edk2/aarch64/QEMU_EFI-pflash.raw]
      machine.loader = firmware.find { |path| File.exist?(path) } || firmware.first
      machine.nvram = "/var/lib/libvirt/qemu/nvram/emu_VARS.fd"
      machine.machine_type = "virt"
      machine.cpu_mode = "host-passthrough"
      machine.features = ["acpi"]
      machine.inputs = []
      machine.graphics_type = "none"
      machine.video_type = "none"
    end
  end

  # At every `vagrant up`, which thus mends one that was cut short. The reset is for a changed user number.
  config.vm.provision "shell", inline: "bash /vagrant/scripts/provision", run: "always", reset: true
end
