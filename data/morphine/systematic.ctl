$PROBLEM Morphine, M3G and M6G: the systematic covariate model
; The structure of Knibbe and others (2009), at the values of DDMODEL00000248. The data are simulated: see README.md.
$INPUT ID STUDY TIME AMT RATE II ADDL EVID MDV CMT DV WT PNA GA BILI CREA
$DATA internal.csv IGNORE=@
$SUBROUTINES ADVAN5
$MODEL COMP=(MORPHINE, DEFDOSE) COMP=(M3G) COMP=(M6G) COMP=(TISSUE)

$PK
SIZE = 0.06*WT**THETA(7)    ; 0.06 turns mL/min into L/h
TO3 = THETA(1)
TO6 = THETA(3)
IF (PNA.GT.10) THEN
  TO3 = THETA(2)
  TO6 = THETA(4)
ENDIF
CL1 = TO3*SIZE*EXP(ETA(1))         ; formation of M3G
CL2 = TO6*SIZE                     ; formation of M6G
CL3 = THETA(5)*SIZE*EXP(ETA(3))    ; elimination of M3G
CL4 = THETA(6)*SIZE*EXP(ETA(4))    ; elimination of M6G
CLT = CL1 + CL2
V1 = THETA(8)*WT*EXP(ETA(2))
VM = THETA(9)*V1
Q = 0.06*THETA(10)
K12 = CL1/V1
K13 = CL2/V1
K14 = Q/V1
K41 = Q/V1
K20 = CL3/VM
K30 = CL4/VM
S1 = V1
S2 = VM
S3 = VM

$ERROR
IPRED = 0
IF (F.GT.0) IPRED = LOG(F)
IF (CMT.EQ.1) Y = IPRED + EPS(1)
IF (CMT.EQ.2) Y = IPRED + EPS(2)
IF (CMT.EQ.3) Y = IPRED + EPS(3)

$THETA
(0, 3.09)     ; CL1_newborn
(0, 8.25)     ; CL1_older
(0, 0.408)    ; CL2_newborn
(0, 0.699)    ; CL2_older
(0, 2.19)     ; CL3
(0, 1.11)     ; CL4
(0, 1.44)     ; exponent
(0, 1.99)     ; V1
(0, 0.119)    ; VM_fraction
(0, 28.9)     ; Q
$OMEGA
0.104         ; CL1
0.230         ; V1
$OMEGA BLOCK(2)
0.258         ; CL3
0.178 0.185   ; CL4
$SIGMA
0.371         ; morphine
0.206         ; M3G
0.0967        ; M6G

$ESTIMATION METHOD=1 MAXEVAL=9999
$COVARIANCE PRINT=E
