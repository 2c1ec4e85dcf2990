<#
.SYNOPSIS
Builds coli_cuda.dll beside colibri.exe, and shows whether the GPU tier is on.

.DESCRIPTION
Run it in the "x64 Native Tools Command Prompt" of Visual Studio:

    powershell -ExecutionPolicy Bypass -File build-cuda.ps1

It changes no setting, and leaves files in this folder only.
It ends with 0 when the GPU tier is on, 1 when it is not, and 3 when this machine lacks something.

.PARAMETER Gpu
The GPU's compute capability: 120 or sm_120 for an RTX 50 card, 89 for an RTX 40.

.PARAMETER CheckOnly
Looks for the known traps, and builds nothing.

.PARAMETER StatusOnly
Only shows whether the GPU tier is on.
#>
[CmdletBinding()]
param(
    [ValidatePattern('^(sm_)?\d{1,2}\.?\d$')] [string] $Gpu = '@GPU@',
    [switch] $CheckOnly,
    [switch] $StatusOnly
)

# This file is plain ASCII, and keeps to what Windows PowerShell 5.1 knows.
$ErrorActionPreference = 'Stop'
$Sm = [int] ($Gpu -replace '\D')
$Library = Join-Path $PSScriptRoot 'coli_cuda.dll'
$FirstCudaFor = @{
    80 = '11.0'; 86 = '11.1'; 89 = '11.8'; 90 = '11.8'
    100 = '12.8'; 103 = '12.9'; 120 = '12.8'; 121 = '12.9'
}

function Find-Program([string] $Name) {
    $found = @(Get-Command $Name -CommandType Application -ErrorAction SilentlyContinue)
    if ($found) { $found[0].Source }
}

# Through .NET, because PowerShell 5.1 takes each line on stderr for an error.
function Invoke-Program([string] $Path, [string] $Arguments = '', [hashtable] $Variables = @{}) {
    $start = New-Object System.Diagnostics.ProcessStartInfo $Path, $Arguments
    $start.UseShellExecute = $false
    $start.RedirectStandardOutput = $true
    $start.RedirectStandardError = $true
    foreach ($name in $Variables.Keys) { $start.EnvironmentVariables[$name] = $Variables[$name] }
    try {
        $process = [System.Diagnostics.Process]::Start($start)
    } catch {
        return @{ Code = -1; Text = $_.Exception.GetBaseException().Message }
    }
    $output = $process.StandardOutput.ReadToEndAsync()
    $complaints = $process.StandardError.ReadToEndAsync()
    if (-not $process.WaitForExit(120000)) { $process.Kill(); $process.WaitForExit() }
    @{ Code = $process.ExitCode; Text = $output.Result + $complaints.Result }
}

function New-Trap([string] $What, [string] $Fix) { @{ What = $What; Fix = $Fix } }

function Test-Compiler {
    $fix = 'Open the "x64 Native Tools Command Prompt" from the Start menu, and run this there. ' +
        'It comes with Visual Studio Build Tools, "Desktop development with C++".'
    $cl = Find-Program 'cl'
    if (-not $cl) { return New-Trap 'cl, the compiler that nvcc needs, is not on PATH.' $fix }
    # The banner is translated, all but the name of the processor.
    if ((Invoke-Program $cl).Text -notmatch 'x64|AMD64') {
        New-Trap 'cl is the 32-bit compiler, with which nvcc fails in cuda_fp16.hpp.' $fix
    }
}

function Test-Make {
    $absent = @('sh', 'make' | Where-Object { -not (Find-Program $_) } | ForEach-Object { "$_.exe" })
    if ($absent) {
        New-Trap "Not on PATH: $($absent -join ', ')." ('Install MSYS2, and in it run: ' +
            'pacman -S make. Then, in this prompt: set PATH=%PATH%;C:\msys64\usr\bin')
    }
}

function Test-Cuda {
    $wanted = 'a CUDA Toolkit'
    if ($FirstCudaFor.ContainsKey($Sm)) { $wanted = "CUDA $($FirstCudaFor[$Sm]) or newer" }
    $fix = "Install $wanted (winget install Nvidia.CUDA), and open a new prompt."
    $nvcc = Find-Program 'nvcc'
    if (-not $nvcc) { return New-Trap 'nvcc is not on PATH.' $fix }
    $release = [regex]::Match((Invoke-Program $nvcc '--version').Text, 'release ([\d.]+\d)').Groups[1]
    $listing = (Invoke-Program $nvcc '--list-gpu-code').Text
    $known = @([regex]::Matches($listing, 'sm_(\d+)') | ForEach-Object { [int] $_.Groups[1].Value })
    if ($known -contains $Sm) { return }
    if ($known -and $Sm -lt ($known | Measure-Object -Minimum).Minimum) {
        return New-Trap "CUDA $release no longer knows sm_$Sm." 'Install an older CUDA Toolkit.'
    }
    New-Trap "CUDA $release is too old for sm_$Sm." "$fix For another GPU, give -Gpu."
}

function Test-SmartAppControl {
    $key = 'HKLM:\SYSTEM\CurrentControlSet\Control\CI\Policy'
    $state = (Get-ItemProperty $key -ErrorAction SilentlyContinue).VerifiedAndReputablePolicyState
    if ($state -eq 1) {
        New-Trap 'Smart App Control is on, and blocks colibri.exe and any DLL that you compile.' (
            'Turn it off in Windows Security, under "App & browser control", and restart. ' +
            'Turning it on again may take a reset of Windows, so the choice is yours.')
    }
}

# In the order of coli.cmd. The Store's real Python lies where its alias does, so each is tried.
function Test-Python {
    $alias = $null
    foreach ($name in 'py', 'python', 'python3') {
        $python = Find-Program $name
        if (-not $python) { continue }
        $answer = Invoke-Program $python '-c "import sys; sys.exit(sys.version_info < (3, 10))"'
        if ($answer.Code -eq 0) { return }
        if ($python -match '[\\/]WindowsApps[\\/]') { $alias = $name }
    }
    $fix = 'Install Python 3.10 or newer from python.org, with "Add python.exe to PATH".'
    if ($alias) {
        return New-Trap "$alias is only the alias that opens the Microsoft Store." (
            "$fix Turn the alias off in Settings, under `"App execution aliases`".")
    }
    New-Trap 'The launcher needs Python 3.10 or newer, and none is on PATH.' $fix
}

function Assert-NoTraps {
    $traps = @(Test-Compiler; Test-Make; Test-Cuda; Test-SmartAppControl; Test-Python)
    foreach ($found in $traps) { Write-Host "problem: $($found.What)`n  Fix: $($found.Fix)" }
    if ($traps) { exit 3 }
    Write-Host "This machine can build coli_cuda.dll for sm_$Sm."
}

function Build-Library {
    $sources = Join-Path (Join-Path $PSScriptRoot 'source') 'c'
    $built = Join-Path $sources 'coli_cuda.dll'
    if (Test-Path -LiteralPath $built) { Remove-Item -LiteralPath $built }
    $tools = Split-Path (Find-Program 'nvcc')
    $toolkit = (Split-Path $tools) -replace '\\', '/'
    & (Find-Program 'make') -C $sources cuda-dll "CUDA_ARCH=sm_$Sm" "CUDA_HOME=$toolkit"
    if ($LASTEXITCODE -ne 0 -or -not (Test-Path -LiteralPath $built)) {
        Write-Host ("The build failed; see above.`n  Fix: For error C1189, an unsupported Visual " +
            'Studio, install a newer CUDA Toolkit or the 2022 Build Tools.')
        exit 1
    }
    Move-Item -LiteralPath $built -Destination $Library -Force
    # Otherwise it loads only in a prompt that has the toolkit on PATH.
    foreach ($runtime in Get-ChildItem -LiteralPath $tools -Recurse -Filter 'cudart64_*.dll') {
        Copy-Item -LiteralPath $runtime.FullName -Destination $PSScriptRoot -Force
    }
}

# The engine sets CUDA up before it reads the model, so an empty folder will do for one.
function Show-Status {
    $empty = Join-Path $PSScriptRoot 'no-model'
    $null = [System.IO.Directory]::CreateDirectory($empty)
    try {
        $variables = @{ COLI_CUDA = '1'; SNAP = $empty }
        $said = (Invoke-Program (Join-Path $PSScriptRoot 'colibri.exe') '1' $variables).Text
    } finally {
        Remove-Item -LiteralPath $empty -Recurse
    }
    if ($said -match '\[CUDA\] device \d+: (.*sm_(\d+))') {
        $device, $actual = $Matches[1], [int] $Matches[2]
        # The DLL also has PTX, which any newer GPU can compile.
        if ($actual -ge $Sm) {
            Write-Host "The GPU tier is ON: $device"
            Write-Host 'Set COLI_CUDA=1 for coli.cmd: the engine then stops rather than use the CPU.'
            exit 0
        }
        $why = "The GPU is sm_$actual, and code for sm_$Sm does not run on it. Give -Gpu $actual."
    } elseif ($said -match 'CPU-only') {
        $why = 'colibri.exe has no loader for the DLL. Take it from the zip again.'
    } elseif (-not (Test-Path -LiteralPath $Library)) {
        $why = 'There is no coli_cuda.dll. Run this script without -StatusOnly.'
    } else {
        $why = "Update NVIDIA's driver if it is older than the toolkit. The engine said:`n$said"
    }
    Write-Host "The GPU tier is OFF. $why"
    exit 1
}

if (-not $StatusOnly) {
    Assert-NoTraps
    if ($CheckOnly) { exit 0 }
    Build-Library
}
Show-Status
