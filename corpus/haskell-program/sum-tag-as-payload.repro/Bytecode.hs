{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -O -fno-unoptimized-core-for-interpreter #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = (# (# Int# | Int# #) #)

{-# NOINLINE produce1 #-}
produce1 :: Env -> T0
produce1 e =
  ((# (# -7046029254386353131# | #) #) :: T0)

consume2 :: Env -> Seen
consume2 e =
  case produce1 e of { (# (# x1 | #) #) ->
  (SeeInt x1 End) }
